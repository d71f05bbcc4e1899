import contextlib
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.scheduling.times import describe, parse_time, zone_named

NOW = datetime(2030, 1, 30, 12, 0, tzinfo=UTC)  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("now", "01-30 12:00"),
        ("in 90 minutes", "01-30 13:30"),
        ("in 1h30m", "01-30 13:30"),
        ("+2 days", "02-01 12:00"),
        ("2030-01-31T02:00:00Z", "01-31 02:00"),
        ("2030-01-31T02:00:00.123456+01:00", "01-31 01:00"),
        ("2030-01-31 02:00 -0530", "01-31 07:30"),
        ("2030-01-31 02:00 UTC+2", "01-31 00:00"),
        ("2030-01-31 2:00 Europe/Berlin", "01-31 01:00"),
        ("2030-07-31 02:00 europe/berlin", "07-31 00:00"),
        ("  31 Jan 2030, 2:30 p.m.  America/New York ", "01-31 19:30"),
        ("Thu January 31st, 2030 at 12am UTC", "01-31 00:00"),
        ("2030-01-31 12:00 America/Los_Angeles", "01-31 20:00"),
        ("2030-01-31 12pm America/Port-au-Prince", "01-31 17:00"),
        ("tomorrow 2am UTC", "01-31 02:00"),
        ("2am tomorrow UTC", "01-31 02:00"),
        ("tomorrow at noon Pacific/Auckland", "01-31 23:00"),
        ("02:00 UTC", "01-31 02:00"),
        ("14:00 UTC", "01-30 14:00"),
        ("friday 9am Asia/Kolkata", "02-01 03:30"),
        ("wed 11:00 UTC", "02-06 11:00"),
    ],
)
def test_times_as_people_type_them(text, utc):
    moment = parse_time(text, NOW)
    assert f"{moment.astimezone(UTC):%m-%d %H:%M}" == utc
    assert zone_named(str(moment.tzinfo)) == moment.tzinfo


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2030-01-31 02:00", "add the time's zone"),
        ("2030-01-31", "no time of day"),
        ("2030-01-31 02:00 CST", "'CST' doesn't name one zone"),
        ("2030-07-31 02:00 EST", "'EST' doesn't name one zone"),
        ("2030-01-31 02:00 Etc/GMT+2", "doesn't name one zone"),
        ("2030-01-31 02:00 Berlin", "in full: Europe/Berlin"),
        ("2030-01-31 02:00 Europe/Berln", "did you mean 'Europe/Berlin'"),
        ("2030-01-31 02:00 +25:00", "no zone is"),
        ("03/04/2030 02:00 UTC", "write the year first"),
        ("Feb 2030 02:00 UTC", "doesn't name one day"),
        ("31 Jan 02:00 UTC", "doesn't name one day"),
        ("2030-02-30 02:00 UTC", "doesn't name one day"),
        ("Mon 2030-01-31 02:00 UTC", "is a Thursday"),
        ("2030-01-31 13pm UTC", "not a time of day"),
        ("2030-03-31 02:30 Europe/Berlin", "is skipped"),
        ("2030-10-27 02:30 Europe/Berlin", r"comes twice.*UTC\+02:00 or UTC\+01:00"),
        ("today 9am UTC", "has passed"),
        ("2300-01-31 02:00 UTC", "check the year"),
        ("in 2 months", "no time of day"),
    ],
)
def test_a_time_is_never_guessed(text, message):
    with pytest.raises(InvalidError, match=message):
        parse_time(text, NOW)


def test_a_time_is_said_back_in_its_zone_and_in_utc():
    moment = parse_time("tomorrow 0:30 Europe/Berlin", NOW)
    assert describe(moment) == "Thu 2030-01-31 00:30 Europe/Berlin (Wed 23:30 UTC)"


WORDS = "in + - 2 999999 d h 0001-01-01 9999-12-31 2030-02-01 T 23:59 99:99 am noon fri UTC Z / ٣ ."


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from([*WORDS.split(), " ", " "]) | st.text(max_size=2), max_size=7))
def test_any_text_is_a_coming_time_or_a_refusal(words):
    with contextlib.suppress(InvalidError):
        assert (parse_time("".join(words), NOW) - NOW).total_seconds() >= -60
