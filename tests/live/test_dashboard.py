"""The page in Chromium, following real workers through real Kafka."""

import asyncio
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from playwright.sync_api import expect

from gridsieve.dashboard.live import _in_a_thread
from gridsieve.streams.live.broker import EVENTS, VERDICTS, Letter
from tests.alarms import event
from tests.dashboard.browsing import Dashboard, chromium, is_drawn, tab
from tests.live.harness import Pipeline, eventually, letter
from tests.scenes import Scene, clean, upload


@pytest.fixture
def page():
    with chromium() as browser, tab(browser) as opened:
        yield opened


def test_a_night_shift(page, live_env, kafka, tmp_path):
    """No annotator runs, and the alarms must show all the same."""
    rows, warnings = page.locator("#alarms .row"), page.locator("#warnings")
    with (
        Pipeline(live_env, tmp_path) as pipeline,
        Dashboard("--corrections", tmp_path / "corrections", env=live_env) as dashboard,
    ):
        page.goto(dashboard.url)
        expect(warnings).to_contain_text("The cleaner worker has stopped")
        expect(warnings).to_contain_text("No recording has arrived")
        expect(warnings).not_to_contain_text("alarms still arrive")
        expect(page.get_by_text("No alarms.")).to_be_visible()

        workers = pipeline.start("encoder", "cleaner")
        fault = letter(upload(Scene().earth(beyond=True, cycles=2), "<script>"))
        pipeline.send([fault, letter(upload(Scene(), "quiet", 900)), Letter(EVENTS, b"odd", b"not JSON")])
        expect(page.locator("#alarms .unseen")).to_contain_text("Earth fault", timeout=120_000)
        expect(page).to_have_title("⚠ (1) gridsieve")
        expect(page.locator(".about strong")).to_have_text("<script>")
        assert is_drawn(page.locator(".plot canvas"))
        with page.expect_download() as download:
            page.get_by_text("Download COMTRADE").click()
        assert download.value.path().read_bytes() == fault.value
        expect(warnings).not_to_contain_text("cleaner")
        expect(warnings).not_to_contain_text("No recording has arrived")
        expect(warnings).to_contain_text("The annotator worker has stopped: alarms still arrive")
        expect(warnings).to_contain_text("could not read: 1")

        rows.click()
        expect(page.locator(".unseen")).to_have_count(0)
        pipeline.send([letter(upload(Scene(1).earth(beyond=True), "<script>", 30))])
        expect(page.locator("#alarms .unseen")).to_contain_text("Escalated")
        expect(rows).to_have_count(1)

        pipeline.signal(workers, signal.SIGKILL)
        expect(warnings).to_contain_text("The cleaner worker has stopped")

        page.get_by_role("link", name="Dropped").click()
        expect(page.locator(".about strong")).to_have_text("quiet")
        assert is_drawn(page.locator(".plot canvas"))
        page.get_by_text("This was a fault").click()
        expect(page.locator(".fresh")).to_have_text("2 new")
        published = [json.loads(record.value) for record in pipeline.read(EVENTS) if record.key != b"odd"]
        assert [event["devices"] for event in published if event["id"].startswith("rescued-")] == [["quiet"]]

        kafka.kill()
        try:
            expect(warnings).to_contain_text("The feed has stopped")
        finally:
            kafka.start()
        expect(warnings).not_to_contain_text("The feed has stopped", timeout=120_000)
        page.get_by_role("link", name="Alarms").click()
        expect(rows).to_have_count(2)


def test_live_alarms_go_by_their_arrival_whatever_their_clocks_say(page, live_env, tmp_path):
    with (
        Pipeline(live_env, tmp_path) as pipeline,
        Dashboard("--corrections", tmp_path / "corrections", env=live_env) as dashboard,
    ):
        for name, year, changes in (
            ("struck-again", 2026, {}),
            ("ahead", 2099, {}),
            ("struck-again", 2026, {"revision": 2, "strikes": 2}),
            ("behind", 2001, {}),
            ("ahead", 2099, {"revision": 2, "recordings": 2}),
        ):
            alarm = event(name, last_time=f"{year}-01-01T00:00:00.000", **changes)
            pipeline.send([Letter(EVENTS, name.encode(), msgspec.json.encode(alarm))])
        eventually(lambda: sum(one["revision"] for one in dashboard.json("api/alarms")["alarms"]) == 5)
        page.goto(dashboard.url)
        expect(page.locator("#alarms .row")).to_contain_text(["Device time 2001", "2 strikes", "2099"])


def test_what_was_called_a_fault_keeps_one_alarm_when_the_cleaner_changes_its_mind(live_env, tmp_path):
    (dropped,) = clean([upload(Scene())]).verdicts
    with (
        Pipeline(live_env, tmp_path) as pipeline,
        Dashboard("--corrections", tmp_path / "corrections", env=live_env) as dashboard,
    ):

        def rule(revision, event):
            verdict = msgspec.structs.replace(dropped, revision=revision, event=event)
            pipeline.send([Letter(VERDICTS, verdict.id.encode(), msgspec.json.encode(verdict))])

        def states():
            return [(one["status"], one["merged_into"]) for one in dashboard.json("api/alarms")["alarms"]]

        rule(1, "withdrawn-later")
        eventually(lambda: dashboard.json("api/alarms")["recordings"])
        dashboard.json("api/corrections", {"id": dropped.id, "label": "fault"})
        rule(2, None)
        eventually(lambda: states() == [("active", None)])
        rule(3, "raised-later")
        eventually(lambda: states() == [("merged", "raised-later")])


def test_a_reader_is_closed_in_its_own_thread_which_cannot_hold_up_the_exit():
    threads = []

    def reader():
        try:
            while True:
                yield threading.current_thread()
        finally:
            threads.append(threading.current_thread())

    def take(thread):
        threads.append(thread)
        asyncio.current_task().cancel()

    with ThreadPoolExecutor(1) as pool, pytest.raises(asyncio.CancelledError):  # Playwright may hold a loop.
        pool.submit(asyncio.run, _in_a_thread(reader(), take)).result()
    threads[0].join()
    assert threads == [threads[0]] * 2
    assert threads[0].daemon
