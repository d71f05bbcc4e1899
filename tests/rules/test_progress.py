import math
from itertools import accumulate, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.rules.progress import Progress, progress_score


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        pytest.param([], 0, id="no samples"),
        pytest.param([(0, 0)], 0, id="only the start"),
        pytest.param([(t, t) for t in range(0, 3601, 15)], 3600, id="steady"),
        pytest.param([(0, 0), (900, 1000), (3600, 1000)], 2500, id="one good period"),
        pytest.param([(900, 1000), (3600, 1000)], 2500, id="the start is implied"),
        pytest.param([(0, 0), (15, 100)], 400, id="a burst is spread over 15 minutes"),
        pytest.param([(0, 0), (7200, 2000)], 1000, id="a long gap is not one period"),
        pytest.param([(600, 0), (1500, 900), (1800, 900)], 2700, id="periods start anywhere"),
        pytest.param([(900, 500), (900, 1000), (1800, 1000)], 3000, id="saved during a pause"),
        pytest.param([(900, 1000), (1350, 0), (1800, 1000)], 3000, id="XP is not earned twice"),
    ],
)
def test_worked_examples(points, expected):
    assert progress_score(points) == pytest.approx(expected)


def test_an_early_stop_is_spread_over_the_time_limit():
    assert progress_score([(900, 1000)], over_seconds=7200) == (500 + 4000) / 2


@pytest.mark.parametrize(
    "points", [[(30, 1), (15, 2)], [(-1, 0)], [(math.nan, 1)], [(1, math.inf)]]
)
def test_disorder_and_non_numbers_are_refused(points):
    with pytest.raises(InvalidError):
        progress_score(points)


STEP = 15
gaps = st.sampled_from([0, 0, 1, 1, 2, 7, 29, 59, 60, 61, 150]).map(lambda steps: steps * STEP)
curves = st.lists(st.tuples(gaps, st.integers(0, 5000)), max_size=25).map(
    lambda moves: list(accumulate([(STEP, 0), *moves], lambda a, b: (a[0] + b[0], a[1] + b[1])))
)


def xp_at_every_step(points):
    curve = [0.0]
    for (start, low), (end, high) in pairwise({0: 0, **dict(points)}.items()):
        times = range(start + STEP, end + 1, STEP)
        curve += [low + (high - low) * (time - start) / (end - start) for time in times]
    return curve


@settings(derandomize=True, deadline=None)
@given(curves)
def test_the_best_period_matches_trying_every_one_after_each_sample(points):
    progress = Progress()
    for count, point in enumerate(points, start=1):
        progress.add(*point)
        curve = xp_at_every_step(points[:count])
        best = max(xp - curve[max(0, step - 900 // STEP)] for step, xp in enumerate(curve))
        assert progress.best_rate == pytest.approx(4 * best)


@settings(derandomize=True, deadline=None)
@given(curves)
def test_pauses_and_denser_samples_change_nothing(points):
    paused = [point for point in points for _ in range(3)]
    dense = [(step * STEP, xp) for step, xp in enumerate(xp_at_every_step(points))]
    assert progress_score(paused) == progress_score(points)
    assert progress_score(dense) == pytest.approx(progress_score(points))


@settings(derandomize=True, deadline=None)
@given(curves)
def test_stopping_early_never_beats_playing_on(points):
    limit = points[-1][0]
    scores = [progress_score(points[:count], limit) for count in range(len(points) + 1)]
    assert all(earlier <= later + 1e-6 for earlier, later in pairwise(scores))
