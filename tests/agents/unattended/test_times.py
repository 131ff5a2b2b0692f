from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from watchbill.agents import Settings
from watchbill.agents.heartbeats.config import HeartbeatConfig, Timetable
from watchbill.agents.tasks.times import moment, next_time
from watchbill.base.errors import UsageError

ZONE = "America/New_York"  # In 2027 its clocks go forward on 14 March, and back on 7 November.
at = datetime.fromisoformat
instants = st.datetimes(datetime(2026, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001


@pytest.mark.parametrize(
    ("rule", "first", "after", "expected"),
    [
        ("+1h", "2027-01-01T00:10Z", "2027-01-05T03:30Z", "2027-01-05T04:10Z"),
        ("+1d", "2027-03-13T09:00-05:00", "2027-03-13T09:00-05:00", "2027-03-14T09:00-04:00"),
        ("+24h", "2027-03-13T09:00-05:00", "2027-03-13T09:00-05:00", "2027-03-14T10:00-04:00"),
        ("2 Days", "2027-03-13T09:00-05:00", "2027-03-13T09:00-05:00", "2027-03-15T09:00-04:00"),
        ("1D", "2027-03-13T02:30-05:00", "2027-03-14T03:30-04:00", "2027-03-15T02:30-04:00"),
        ("+1w", "2027-11-01T09:00-04:00", "2027-11-08T08:30-05:00", "2027-11-08T09:00-05:00"),
        ("30 2 * * *", "2027-01-01T00:00Z", "2027-03-14T00:00-05:00", "2027-03-14T03:00-04:00"),
        ("30 1 * * *", "2027-01-01T00:00Z", "2027-11-07T01:30-04:00", "2027-11-08T01:30-05:00"),
        ("30 1 * * *", "2027-01-01T00:00Z", "2027-11-07T01:10-05:00", "2027-11-08T01:30-05:00"),
        ("0 9 * * mon-fri", "2027-01-01T00:00Z", "2027-01-01T09:00-05:00", "2027-01-04T09:00-05:00"),
        ("@daily", "2027-01-01T00:00Z", "2027-01-01T09:00-05:00", "2027-01-02T00:00-05:00"),
    ],
)
def test_the_next_time(rule, first, after, expected):
    assert next_time(rule, ZONE, at(first), at(after)) == at(expected)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(["+90s", "+7m", "+1d", "+2w", "*/20 * * * *", "15 2 * * *"]), instants, instants)
def test_no_time_is_passed_over_or_repeated(rule, first, after):
    due = next_time(rule, ZONE, first, after)
    assert due > after
    assert next_time(rule, ZONE, first, max(after, due - timedelta(seconds=1))) == due


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("0123456789+-*/,: smhdwLT#@²ſ", max_size=16))
def test_any_text_is_a_time_or_a_clear_refusal(text):
    now = at("2027-01-01T00:00Z")
    for read in (lambda: moment(text, ZONE, now), lambda: next_time(text, ZONE, now, now)):
        try:
            assert read().tzinfo is UTC
        except UsageError as error:
            assert repr(text) in error.cause


def test_a_time_without_an_offset_is_in_the_zone():
    assert moment("2027-07-01 09:30", ZONE, at("2027-01-01T00:00Z")) == at("2027-07-01T13:30Z")


def test_a_zone_may_be_in_any_letter_case():
    assert HeartbeatConfig(timezone=" europe/LISBON").timezone == "Europe/Lisbon"


def timetable(**fields):
    return Timetable(HeartbeatConfig(timezone=ZONE, **fields), Settings.load())


@pytest.mark.parametrize(
    ("start", "end", "minutes", "after", "expected"),
    [
        ("23:00", "07:00", 60, "2027-01-01T21:30-05:00", "2027-01-01T22:00-05:00"),
        ("23:00", "07:00", 60, "2027-01-01T22:00-05:00", "2027-01-02T07:00-05:00"),
        ("23:00", "7:00", 60, "2027-03-13T22:00-05:00", "2027-03-14T07:00-04:00"),
        ("23:00", "07:00", 60, "2027-11-06T22:00-04:00", "2027-11-07T07:00-05:00"),
        ("23:00", "02:30", 60, "2027-03-13T22:00-05:00", "2027-03-14T03:00-04:00"),
        ("18:00", "21:15", 1440, "2027-01-01T12:00-05:00", "2027-01-01T21:15-05:00"),
    ],
)
def test_a_run_in_quiet_hours_waits_for_their_end(start, end, minutes, after, expected):
    assert timetable(quiet_start=start, quiet_end=end, interval_minutes=minutes).next_run(at(after)) == at(expected)


def test_the_setting_gives_quiet_hours_to_heartbeats_without_their_own(monkeypatch):
    monkeypatch.setenv("WATCHBILL_HEARTBEAT_QUIET_HOURS", "23:00-07:00")
    night = datetime(2027, 1, 1, 3, tzinfo=ZoneInfo(ZONE))
    assert timetable().is_quiet(night)
    assert not timetable(quiet_start="12:00", quiet_end="13:00").is_quiet(night)


def test_each_further_failure_doubles_the_wait_up_to_a_day():
    last = at("2027-01-01T00:00:01Z")
    waits = [timetable().after_failures(last, failures) - last for failures in (1, 2, 3, 4, 20)]
    assert [round(wait / timedelta(hours=1)) for wait in waits] == [1, 2, 4, 8, 24]
