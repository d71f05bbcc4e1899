"""Times that come round again."""

import contextlib
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.scheduling.times import next_occurrence

NOW = datetime(2030, 1, 30, 12, 0, tzinfo=UTC)  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "after", "expected"),
    [
        ("every monday 2am UTC", "01-30", ["02-04 02:00", "02-11 02:00"]),
        ("Every Mon, Wed and Fri at noon UTC+2", "01-30", ["01-30 10:00", "02-01 10:00"]),
        ("every monday 2am America/New_York", "03-01", ["03-04 07:00", "03-11 06:00"]),
        ("every day 2:30 Europe/Berlin", "03-30", ["03-30 01:30", "03-31 01:30", "04-01 00:30"]),
        ("every day 2:30 Europe/Berlin", "10-26", ["10-26 00:30", "10-27 00:30", "10-28 01:30"]),
    ],
)
def test_it_keeps_to_the_zones_clock_and_comes_once_as_the_clocks_change(text, after, expected):
    moment = datetime.fromisoformat(f"2030-{after}T00:00Z")
    for each in expected:
        moment = next_occurrence(text, moment).astimezone(UTC)
        assert f"{moment:%m-%d %H:%M}" == each


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("every monday", "no time of day.*every monday 2am UTC"),
        ("every monday 2am", "add the time's zone"),
        ("every 2am UTC", "no days of the week"),
        ("every other monday 2am UTC", "no days of the week"),
        ("every monday 2am CST", "doesn't name one zone"),
    ],
)
def test_what_is_unclear_is_refused(text, cause):
    with pytest.raises(InvalidError, match=cause):
        next_occurrence(text, NOW)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(["day", "mon", "and", "at", "2am", "23:59", "UTC", "+14", "x"])))
def test_any_words_give_a_time_within_the_week_or_a_refusal(words):
    with contextlib.suppress(InvalidError):
        assert NOW < next_occurrence(" ".join(["every", *words]), NOW) <= NOW + timedelta(days=7)
