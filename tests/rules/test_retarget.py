import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.rules.retarget import Dial, retarget


def turned(scores, value=20, low=1, high=100):
    result = retarget(scores, [Dial("logs", "decoys", value, low, high)], target=0, par=30)
    return result.turns[0].new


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


def test_a_step_beyond_the_whole_dial_is_refused():
    with pytest.raises(InvalidError, match="step"):
        retarget([], [], target=0, par=30, most_step=25)


@settings(derandomize=True)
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
