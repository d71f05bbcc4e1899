from dataclasses import asdict

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.content import shipped
from bashpar.formats.courses.pack import load_room, room_names
from bashpar.rules.retarget import Dial, Retarget, retarget

STRONG, WEAK = [-27] * 5, [90] * 5


def seasons(fields, value, low=0, high=100):
    """Yield one dial's turn after each field's season."""
    result = None
    for scores in fields:
        dials = [Dial("logs", "decoys", value, low, high)]
        result = retarget(scores, dials, target=0, par=30, previous=result)
        value = result.turns[0].new
        yield result.turns[0]


def turned(scores, value=20, low=1, high=100):
    return next(seasons([scores], value, low, high)).new


@pytest.mark.parametrize(
    ("scores", "dial", "expected"),
    [
        pytest.param([0] * 5, {}, 20, id="on target"),
        pytest.param([-3] * 5, {}, 22, id="a strong field turns it up"),
        pytest.param([3] * 5, {}, 18, id="a weak field turns it down"),
        pytest.param([-27] * 5, {}, 25, id="up by a quarter at most"),
        pytest.param([90] * 5, {}, 15, id="down by a quarter at most"),
        pytest.param([-27] * 4, {}, 20, id="four entrants change nothing"),
        pytest.param([], {}, 20, id="no field"),
        pytest.param([90, -3, -3, 90, -3], {}, 22, id="the median ignores outliers"),
        pytest.param([-27] * 5, {"high": 21}, 21, id="within the range"),
        pytest.param([-27] * 5, {"value": 3}, 3, id="rounding can't pass the bound"),
    ],
)
def test_retarget(scores, dial, expected):
    assert turned(scores, **dial) == expected


def test_the_inputs_are_published_with_the_result():
    result = retarget([4, -8, -2, -4, 0, -6], [], target=0, par=30)
    assert (result.best_scores, result.median, result.step) == ((-8, -6, -4, -2, 0, 4), -3, 0.1)


@pytest.mark.parametrize(
    ("value", "fields", "expected"),
    [
        pytest.param(3, [STRONG] * 4, [3, 4, 5, 6], id="up"),
        pytest.param(2, [WEAK] * 7, [2, 1, 1, 1, 1, 0, 0], id="down to the end of its range"),
        pytest.param(0, [STRONG] * 4, [0, 0, 0, 1], id="up from zero"),
        pytest.param(2, [[-5] * 5] * 3, [2, 2, 3], id="three thirds"),
        pytest.param(2, [STRONG, WEAK, STRONG], [2, 2, 2], id="opposite turns cancel"),
        pytest.param(2, [STRONG, [-27], STRONG], [2, 2, 3], id="a thin field keeps the carry"),
        pytest.param(0, [WEAK] * 3 + [STRONG] * 4, [0] * 6 + [1], id="none builds up at an end"),
    ],
)
def test_a_small_dial_moves_once_its_turns_add_up_to_a_notch(value, fields, expected):
    assert [turn.new for turn in seasons(fields, value)] == expected


def test_a_dial_that_was_set_by_hand_starts_afresh():
    first = retarget(STRONG, [Dial("logs", "decoys", 3, 0, 9)], target=0, par=30)
    second = retarget(STRONG, [Dial("logs", "decoys", 2, 0, 9)], target=0, par=30, previous=first)
    assert (first.turns[0].carried_on, second.turns[0].carried_in) == (0.75, 0)


@pytest.mark.parametrize("carry", [1, -1, float("nan")])
def test_a_file_cannot_carry_a_whole_notch(carry):
    written = asdict(retarget(STRONG, [Dial("logs", "decoys", 3, 0, 9)], target=0, par=30))
    written["turns"][0]["carried_on"] = carry
    with pytest.raises(ValueError, match="carried_on"):
        msgspec.convert(written, Retarget)


@pytest.mark.parametrize("field", [STRONG, WEAK])
@pytest.mark.parametrize("room", room_names(shipped()))
def test_two_full_steps_move_every_shipped_room(room, field):
    dials = load_room(shipped(), room).manifest.dials.values()
    assert any(
        turn.new != turn.old
        for dial in dials
        for turn in seasons([field] * 2, dial.default, dial.low, dial.high)
    )


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-27, 27), min_size=1, max_size=12),
    st.lists(st.integers(0, 30), min_size=3, max_size=3).map(sorted),
)
def test_over_many_seasons_a_dial_keeps_its_bounds_and_follows_the_field(medians, dial):
    low, value, high = dial
    turns = seasons([[median] * 5 for median in medians], value, low, high)
    for median, turn in zip(medians, turns, strict=True):
        before, after = turn.old + turn.carried_in, turn.new + turn.carried_on
        assert low <= after <= high
        assert abs(after - before) <= max(1, turn.old) / 4 + 1e-9
        assert abs(turn.new - turn.old) <= max(1, turn.old / 4)
        assert (turn.new - turn.old) * -median > 0 or turn.new == turn.old


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-27, 90), max_size=9),
    st.lists(st.integers(0, 200), min_size=3, max_size=3).map(sorted),
)
def test_a_turn_is_bounded_and_a_better_field_never_gets_an_easier_course(scores, dial):
    low, value, high = dial
    new = turned(scores, value, low, high)
    assert low <= new <= high
    assert 4 * abs(new - value) <= value
    assert turned([score - 1 for score in scores], value, low, high) >= new
