"""The page in Chromium, served from a replay's folder and as its report."""

import re
import zipfile
from importlib.resources import files

import numpy as np
import pytest
from playwright.sync_api import expect

from gridsieve.dashboard import report
from gridsieve.formats.corrections import Corrections
from gridsieve.models.dga.zones import MEANINGS
from gridsieve.models.waveform import judge
from gridsieve.models.waveform.atlas import DISTURBANCE
from gridsieve.streams.local import replay
from gridsieve.streams.results import reason_head
from gridsieve.workers.messages import SEVERITIES
from tests.dashboard.browsing import Dashboard, is_drawn, tab
from tests.scenes import MODEL, Scene, upload, write_uploads

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)><!--"


@pytest.fixture(params=["served", "report"])
def url(request, replayed):
    if request.param == "report":
        return (replayed[1] / "report.html").as_uri()
    return request.getfixturevalue("served").url


def listed(page):
    return page.locator("#alarms .row").evaluate_all("rows => rows.map(row => row.dataset.id)")


def test_alarms_come_newest_hour_first_and_worst_first_and_can_be_filtered(page, url, replayed):
    events, rows, requests = replayed[0].events, page.locator("#alarms .row"), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    expect(rows).to_have_count(len(events))
    order = sorted(
        events, key=lambda one: (one.last_time[:13], SEVERITIES.index(one.severity), one.last_time, one.id)
    )
    assert listed(page) == [event.id for event in reversed(order)]

    page.click(".count.critical")
    assert set(listed(page)) == {event.id for event in events if event.severity == "critical"}
    page.get_by_text("Clear filters").click()
    device = events[0].devices[0]
    page.get_by_role("searchbox").fill(device.lower())
    expect(rows).to_have_count(sum(device in event.devices for event in events))
    assert all(address.startswith((url, "data:")) for address in requests)


def test_an_alarm_shows_its_section_its_waveforms_and_its_transformer(page, url, replayed):
    event = next(one for one in replayed[0].events if one.section and one.dga.latest and one.pd.latest)
    page.goto(f"{url}#event={event.id}")
    expect(page.locator(".place")).to_contain_text(event.section.after)
    expect(page.locator(".indicator.on")).to_have_count(len(event.section.on_path))
    expect(page.locator(".wire.faulted").first).to_be_attached()
    expect(page.locator(".pick")).to_have_count(event.recordings)
    expect(page.locator(".path")).to_have_text(event.representative)
    expect(page.locator(".duval .sample.before")).to_be_visible()
    assert is_drawn(page.get_by_role("img", name="PD pattern").first)

    plot = page.locator(".plot canvas")
    assert is_drawn(plot)
    whole, box = plot.get_attribute("data-window"), plot.bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 260, box["y"] + 60)
    page.mouse.up()
    start, end = map(float, plot.get_attribute("data-window").split())
    assert 0 < start < end < start + float(whole.split()[1]) / 4
    plot.dblclick()
    expect(plot).to_have_attribute("data-window", whole)

    page.locator(".indicator", has_text=event.section.on_path[0]).locator("circle").click()
    expect(page.locator(".about strong")).to_have_text(event.section.on_path[0])


def test_the_funnel_leads_to_each_dropped_recording_and_the_load_to_each_failing_device(page, url, replayed):
    summary = replayed[0].summary()
    page.goto(f"{url}#view=cleaning")
    expect(page.locator(".stage strong").first).to_have_text(f"{summary['recordings']:,}")
    expect(page.locator(".stage strong").last).to_have_text(str(summary["alarms"]))
    assert all(is_drawn(page.get_by_role("img", name=name)) for name in ("PCA map", "Decision graph"))
    page.get_by_text("false trigger").click()
    expect(page.locator(".pager")).to_contain_text(f"of {summary['reasons']['junk']['false trigger']}")
    expect(page.locator(".reason")).to_contain_text("false trigger")
    assert is_drawn(page.locator(".plot canvas"))

    page.get_by_role("link", name="Alarm load").click()
    expect(page.locator("#load")).to_contain_text("Time in flood")
    worst = page.locator("#maintenance a").first
    device = worst.inner_text()
    worst.click()
    dropped = sum(one.device == device and not one.event for one in replayed[0].verdicts)
    expect(page.locator(".pager")).to_contain_text(f"of {dropped}")


def test_the_download_is_the_original_comtrade(page, served, replayed, day):
    for suffix in (".cfg", ".cff"):
        verdict = next(one for one in replayed[0].verdicts if one.source.endswith(suffix))
        page.goto(f"{served.url}#view=dropped&recording={verdict.id}")
        expect(page.locator(".path")).to_have_text(verdict.source)
        with page.expect_download() as download:
            page.get_by_text("Download COMTRADE").click()
        original = day / "recordings" / verdict.source
        if suffix == ".cff":
            assert download.value.suggested_filename == original.name
            assert download.value.path().read_bytes() == original.read_bytes()
            continue
        with zipfile.ZipFile(download.value.path()) as archive:
            for path in (original, original.with_suffix(".dat")):
                assert archive.read(path.name) == path.read_bytes()


def test_a_rescued_fault_becomes_an_alarm_that_outlives_a_crash_and_can_be_undone(page, replayed, tmp_path):
    result, folder = replayed
    junk, rows = next(one for one in result.verdicts if one.verdict == "junk"), page.locator("#alarms .row")
    with Dashboard(folder, "--corrections", tmp_path) as first:
        page.goto(f"{first.url}#view=dropped&recording={junk.id}")
        page.get_by_placeholder("Note").fill(MARKUP)
        page.get_by_text("This was a fault").click()
        expect(page.locator(".fresh")).to_have_text("1 new")
        page.reload()
        expect(page.locator(".fresh")).to_have_text("1 new")
        page.get_by_text("Open its alarm").click()
        expect(page.locator(".headline")).to_contain_text("Rescued")
        expect(page.locator("#detail")).to_contain_text(f"{junk.station}-T")
    expect(page.locator("#warnings")).to_contain_text("No answer from the dashboard's server")
    [stored] = Corrections(tmp_path).standing()
    assert (stored.id, stored.label, stored.note) == (junk.id, "fault", MARKUP)

    with Dashboard(folder, "--corrections", tmp_path, port=first.port):
        expect(page.locator("#warnings")).to_be_empty()
        expect(rows).to_have_count(len(result.events) + 1)
        expect(page.locator(".actions q")).to_have_text(MARKUP)
        page.get_by_text("Undo").click()
        expect(rows).to_have_count(len(result.events))
        expect(page.locator("#detail")).to_contain_text("This alarm was withdrawn")


def test_markup_in_a_name_stays_text_and_an_alarm_called_junk_stays_listed(page, tmp_path):
    uploads = [
        upload(Scene().earth(beyond=True), "<script>", station=MARKUP, name="<b>fault.cfg"),
        upload(Scene(), MARKUP, 900, station=MARKUP, name="<i>quiet.cfg"),
    ]
    write_uploads(uploads, tmp_path / "in")
    (tmp_path / "in" / "<u>.cff").write_text(MARKUP)
    topology = tmp_path / "topology.csv"
    topology.write_text(f"device,substation,bus,feeder,parent\n<script>,{MARKUP},</svg>,$data,\n")
    path = report.write_report(replay(tmp_path / "in", tmp_path / "out", topology=topology), tmp_path / "out")
    with Dashboard(tmp_path / "out") as dashboard:
        for address in (path.as_uri(), dashboard.url):
            for view, shown in (("load", MARKUP), ("dropped", "<u>.cff"), ("alarms", "<b>fault.cfg")):
                page.goto(f"{address}#view={view}")
                expect(page.locator("main")).to_contain_text(shown)
                expect(page.locator("main :is(script, img, b, i, u)")).to_have_count(0)
            expect(page.locator(".indicator text")).to_have_text("<script>")
        page.get_by_text("This was junk").click()
        expect(page.locator("#alarms .row")).to_contain_text("Called junk")


def test_a_report_says_what_was_not_read_cleanly(page, tmp_path):
    (tmp_path / "lab.csv").write_text(
        "Transformer,Date,H2,CH4,C2H6,C2H4,C2H2,CO\nT1,2026-01-01,12,5,3,2,0,lots\nT1,,12,5,3,2,0,1\n"
    )
    pattern = tmp_path / "T1_2026-01-01.csv"
    np.savetxt(pattern, np.pad(np.ones((4, 6)), 10), "%d", ",")
    recordings = write_uploads([upload(Scene())], tmp_path / "in")
    result = replay(recordings, dga=tmp_path / "lab.csv", pd=pattern)
    page.goto(f"{report.write_report(result, tmp_path).as_uri()}#view=transformers")
    expect(page.get_by_text("Not diagnosed: 1")).to_be_visible()
    page.get_by_text("Read with a warning: 2").click()
    expect(page.get_by_text("CO is 'lots'")).to_be_visible()
    expect(page.get_by_text("whether it is transposed")).to_be_visible()


def test_a_report_keeps_to_its_budgets_and_says_what_it_left_out(page, replayed, tmp_path, monkeypatch):
    events = replayed[0].events
    monkeypatch.setattr(report, "BUDGET_BYTES", dict.fromkeys(report.BUDGET_BYTES, 6000) | {"waveform": 0})
    path = report.write_report(replayed[0], tmp_path)
    assert path.stat().st_size < 400_000
    page.goto(path.as_uri())
    expect(page.locator(".plot")).to_contain_text("Left out to keep this report small")
    kept = listed(page)
    expect(page.locator("#warnings")).to_contain_text(
        f"leaves out the {len(events) - len(kept)} least severe"
    )
    ranks = [
        [SEVERITIES.index(one.severity) for one in events if (one.id in kept) == side]
        for side in (True, False)
    ]
    assert min(ranks[0]) >= max(ranks[1])
    page.goto(f"{path.as_uri()}#view=dropped")
    expect(page.locator("#recordings")).to_contain_text("This report holds")


def test_a_chinese_browser_gets_every_word_and_reason_in_chinese(browser, served, replayed):
    result, atlas = replayed[0], MODEL.atlas
    sentences = {said.format(channel="Ia", phase="A") for said in judge._SAID.values()}
    sentences |= {one.reason for one in result.verdicts} | {
        reason_head(one.reason) for one in result.verdicts
    }
    sentences |= {name.replace("_", " ") for name in atlas.names[atlas.labels >= DISTURBANCE]}
    sentences |= {one.summary for one in result.diagnoses} | set(MEANINGS.values())
    sentences |= {reading.change for one in result.events for reading in (one.dga, one.pd) if reading.change}
    scripts = [one for one in (files("gridsieve.dashboard") / "web").iterdir() if one.name.endswith(".js")]
    words = {word for one in scripts for word in re.findall(r'\bt\(\s*"([^"]+)"', one.read_text("utf-8"))}
    english = re.compile(r"\b(?!ppm|gridsieve|dashboard|events|csv)[A-Z]?[a-z]{3,}\b")

    with tab(browser, locale="zh-CN") as page:
        for view, ready in (
            ("cleaning", ".legend button"),
            ("load", "#load"),
            ("dropped", "canvas"),
            ("alarms", ".plot canvas"),
        ):
            page.goto(f"{served.url}#view={view}")
            expect(page.locator(ready).first).to_be_visible()
            assert not english.findall(re.sub(r"\S+\.cf[fg]", "", page.locator("main").inner_text()))
        page.evaluate(
            """() => document.body.append(Object.assign(document.createElement("script"), {
                type: "module",
                nonce: document.querySelector("script[nonce]").nonce,
                textContent: 'import * as i18n from "i18n"; window.i18n = i18n;',
            }))"""
        )
        page.wait_for_function("() => window.i18n")
        translated = page.evaluate(
            "([a, b]) => [...a.map(i18n.said), ...b.map(one => i18n.t(one))]", [[*sentences], [*words]]
        )
        assert [text for text in translated if english.search(text)] == []

        page.click("#language")
        page.reload()
        expect(page.locator("nav")).to_contain_text("Alarms")


def test_the_token_is_asked_for_once_and_a_link_to_an_alarm_survives_that(page, replayed):
    event, token = replayed[0].events[0], "correct horse battery"
    with Dashboard(replayed[1], DASHBOARD__TOKEN=token) as dashboard:
        page.goto(f"{dashboard.url}#event={event.id}")
        for typed, shown in (("wrong", "That is not the token"), (token, event.representative)):
            page.fill("#token", typed)
            page.keyboard.press("Enter")
            expect(page.get_by_text(shown)).to_be_visible()
        assert token not in str(page.context.cookies())
        page.context.clear_cookies()
        expect(page.locator("#warnings")).to_contain_text("no longer logged in")


def test_on_a_phone_a_link_shows_its_alarm_under_the_warnings_and_the_load_fits(page, url, replayed):
    page.set_viewport_size({"width": 390, "height": 660})
    event = next(one for one in replayed[0].events if one.section)
    page.goto(f"{url}#event={event.id}")
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    expect(page.locator(".status")).to_be_in_viewport()
    page.get_by_role("link", name="Alarm load").click()
    assert page.locator("#load").evaluate("table => table.scrollWidth <= table.clientWidth")
