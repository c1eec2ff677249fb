from hypothesis import given
from hypothesis import strategies as st

from gridsieve.streams.live.notify_ledger import Ledger
from gridsieve.workers.messages import SEVERITIES, Section
from tests.alarms import diagnosis, event

HOUR = 3_600_000_000


def ledger():
    return Ledger(3 * HOUR, "http://board/")


def firing(book, now):
    alerts = book.alerts(now, book.serial, all_firing=True)
    assert all(alert.starts_at.timestamp() <= now / 1e6 < alert.ends_at.timestamp() for alert in alerts)
    return alerts


@given(st.lists(st.sampled_from(SEVERITIES), min_size=1, max_size=8), st.data())
def test_revisions_in_any_order_leave_one_alert_that_changes_only_as_severity_rises(severities, data):
    revisions = [
        event(revision=number, severity=severity, station=f"s{number}", phases="ABC"[number % 3])
        for number, severity in enumerate(severities, 1)
    ]
    book, labels = ledger(), []
    for one in data.draw(st.permutations(revisions * 2)):
        book.take_event(one, 0)
        (alert,) = firing(book, 1)
        labels.append(alert.labels)
    ranks = [SEVERITIES.index(one["severity"]) for one in labels]
    assert ranks == sorted(ranks)
    assert ranks[-1] >= SEVERITIES.index(severities[-1])
    assert len({str(one) for one in labels}) == len(set(ranks))
    assert alert.annotations["phases"] == revisions[-1].phases


def test_an_alert_ages_only_once_it_is_delivered_and_a_restrike_does_not_fire_it_again():
    book = ledger()
    book.take_event(event(), 0)
    book.forget(50 * HOUR)
    assert firing(book, 100 * HOUR)
    book.delivered(book.serial, 100 * HOUR)
    assert firing(book, 102 * HOUR)
    book.take_event(event(revision=2, strikes=2), 104 * HOUR)
    assert book.alerts(104 * HOUR, 0, all_firing=True) == []
    book.take_event(event(revision=3, severity="high"), 105 * HOUR)
    assert [alert.labels["severity"] for alert in firing(book, 105 * HOUR)] == ["high"]


def test_what_alertmanager_took_just_before_it_died_outlasts_the_outage():
    book = ledger()
    for name, at in (("early", 0), ("late", HOUR)):
        book.take_event(event(name), at)
        book.delivered(book.serial, at)
    book.take_back(HOUR - 1)
    assert [alert.labels["event"] for alert in firing(book, 50 * HOUR)] == ["late"]


def test_what_an_earlier_run_delivered_fires_only_for_the_rest_of_its_hours():
    book = ledger()
    book.take_event(event("old"), 0, new=False)
    book.take_event(event("recent"), 9 * HOUR, new=False)
    book.take_event(event("gone"), 9 * HOUR, new=False)
    book.take_event(event("gone", 2, status="withdrawn"), 9 * HOUR, new=False)
    assert [alert.labels["event"] for alert in book.alerts(10 * HOUR, 0, all_firing=True)] == ["recent"]


def test_a_withdrawn_alarm_that_stands_again_fires_again_even_if_kafkas_clock_is_ahead():
    book = ledger()
    book.take_event(event(), HOUR)
    book.take_event(event(revision=2, status="withdrawn"), HOUR)
    (ended,) = book.alerts(0, 0)
    assert ended.starts_at <= ended.ends_at
    assert not firing(book, 0)
    book.take_event(event(revision=3), HOUR)
    assert firing(book, 0)


def test_samples_with_one_finding_share_an_alert_until_all_are_revised_away():
    book = ledger()
    for one in (diagnosis("a"), diagnosis("b"), diagnosis("c", dangerous=False, label="Normal")):
        book.take_diagnosis(one, 0)
    book.take_diagnosis(diagnosis("a", 2, dangerous=False), 0)
    assert [alert.labels["finding"] for alert in firing(book, 1)] == ["D2"]
    book.take_diagnosis(diagnosis("b", 2, label="T3"), 0)
    assert [alert.labels["finding"] for alert in firing(book, 1)] == ["T3"]
    book.delivered(book.serial, 1)
    book.take_diagnosis(diagnosis("d", label="T3"), 24 * HOUR)
    assert firing(book, 24 * HOUR)


def test_annotations_say_where_to_send_the_crew():
    book = ledger()
    book.take_event(event("a b", section=Section("a1", ("a2", "a3"), "a")), 0)
    book.take_event(event("c", bus=None), 0)
    located, lost = firing(book, 1)
    assert located.annotations["where"] == "Send the crew between a1 and a2, a3, on feeder a"
    assert located.link == "http://board/#event=a%20b"
    assert lost.annotations["where"] == "Not located; heard by a1"
    assert "bus" not in lost.labels


def test_an_older_sample_that_comes_later_does_not_reword_the_alert():
    book = ledger()
    book.take_diagnosis(diagnosis("a", time="2026-06-18", summary="Newer"), 0)
    (before,) = firing(book, 1)
    book.take_diagnosis(diagnosis("b", time="2025-06-18", summary="Older"), 0)
    assert [alert.annotations for alert in firing(book, 1)] == [before.annotations]
