from datetime import UTC, datetime

import pytest

from surefoot.errors import SurefootError
from surefoot.schedule.timetable import Timetable


def slots(start, end, every=None, cron=None, timezone=None):
    start, end = (datetime.fromisoformat(f"2030-{moment}Z").timestamp() for moment in (start, end))
    found = Timetable.of(every, cron, timezone).between(start, end)
    return [f"{datetime.fromtimestamp(slot, UTC):%m-%dT%H:%M}" for slot in found]


def test_intervals_fall_on_the_same_slots_whenever_one_starts():
    assert slots("01-01T00:00", "01-01T01:00", "30m") == ["01-01T00:30", "01-01T01:00"]
    assert slots("01-01T00:17:03.5", "01-01T01:29", "30m") == ["01-01T00:30", "01-01T01:00"]


def test_cron_is_read_in_its_zone_and_runs_once_on_the_days_that_clocks_change():
    paris = {"cron": "30 2 * * *", "timezone": "europe/paris"}
    assert slots("03-30T00:00", "04-01T12:00", **paris) == ["03-30T01:30", "03-31T01:00", "04-01T00:30"]
    assert slots("10-27T00:00", "10-28T12:00", **paris) == ["10-27T00:30", "10-28T01:30"]
    assert slots("10-27T01:10", "10-28T12:00", **paris) == ["10-28T01:30"]
    assert slots("01-01T00:00", "01-02T12:00", cron=" @Daily") == ["01-02T00:00"]


@pytest.mark.parametrize(
    ("every", "cron", "timezone", "complaint"),
    [
        (None, None, None, "either every"),
        ("1h", "* * * * *", None, "either every"),
        ("0s", None, None, "whole seconds"),
        ("1.5s", None, None, "whole seconds"),
        (1e300, None, None, "whole seconds"),
        ("hourly", None, None, "length of time"),
        ("1h", None, "Europe/Paris", "no time zone"),
        (None, "61 * * * *", None, "bad minute; write MINUTE HOUR"),
        (None, "* * * * * *", None, "number of fields"),
        (None, "0 0 30 2 *", None, "day-of-month"),
        (None, "* * * * *", "Europe/Pari", "did you mean 'Europe/Paris'"),
        (None, "* * * * *", "../x", "no time zone"),
    ],
)
def test_a_timetable_that_makes_no_sense_is_explained(every, cron, timezone, complaint):
    with pytest.raises(SurefootError, match=complaint):
        Timetable.of(every, cron, timezone)
