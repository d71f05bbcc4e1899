"""The intervals keep their promises, by seeded simulation. `-m slow -s` prints closer figures."""

import subprocess
import sys
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bashpar.rules.estimates import (
    estimate_amount,
    estimate_mean,
    estimate_share,
    paired_difference,
)
from bashpar.rules.statistics import Interval

TO_PAR = Interval(-3, 10)
STYLES = {"even": [-3, -2, -1, 0, 1], "strong": [-3] * 8 + [-1, 1], "perfect": [-3]}


@pytest.fixture(params=[300, pytest.param(10_000, marks=pytest.mark.slow)])
def trials(request):
    return request.param


def play(dice, seeds, catastrophes, style="even"):
    return {
        seed: [10 if dice.random() < catastrophes else dice.choice(STYLES[style])]
        for seed in range(seeds)
    }


def true_mean(catastrophes, style):
    return 10 * catastrophes + (1 - catastrophes) * sum(STYLES[style]) / len(STYLES[style])


def rate(trials, happened):
    dice = Random(1)
    share = sum(happened(dice) for _ in range(trials)) / trials
    print(f" {share:.3f}")
    return share


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("catastrophes", [0, 0.1, 0.3])
@pytest.mark.parametrize(("seeds", "promised"), [(30, 0.90), (100, 0.93)])
def test_intervals_cover_the_truth(trials, seeds, promised, catastrophes, style):
    def covered(dice):
        found = estimate_mean(play(dice, seeds, catastrophes, style).values(), TO_PAR)
        return found.low <= true_mean(catastrophes, style) <= found.high

    assert rate(trials, covered) >= promised


@pytest.mark.parametrize("catastrophes", [0.1, 0.3])
@pytest.mark.parametrize("seeds", [30, 100])
def test_shares_and_differences_cover_the_truth(trials, seeds, catastrophes):
    def share_covered(dice):
        found = estimate_share([score < 10] for [score] in play(dice, seeds, catastrophes).values())
        return found.low <= 1 - catastrophes <= found.high

    def difference_covered(dice):
        found = paired_difference(play(dice, seeds, catastrophes), play(dice, seeds, 0), TO_PAR)
        return found.estimate.low <= 11 * catastrophes <= found.estimate.high

    assert rate(trials, share_covered) >= 0.9
    assert rate(trials, difference_covered) >= 0.93


@pytest.mark.parametrize("style", ["even", "strong"])
@pytest.mark.parametrize("catastrophes", [0, 0.1, 0.3])
@pytest.mark.parametrize("seeds", [1, 2, 3, 6, 10, 24, 100])
def test_two_copies_of_one_agent_are_seldom_called_different(trials, seeds, catastrophes, style):
    def called_different(dice):
        first, second = (play(dice, seeds, catastrophes, style) for _ in range(2))
        return paired_difference(first, second, TO_PAR).separated

    assert rate(trials, called_different) <= 0.07


def test_two_strokes_on_half_of_24_seeds_are_told_from_perfect_play(trials):
    def told(dice):
        weaker = {seed: [dice.choice([-3, -1])] for seed in range(24)}
        return paired_difference(weaker, play(dice, 24, 0, "perfect"), TO_PAR).estimate.low > 0

    assert rate(trials, told) >= 0.9


def test_the_seeds_asked_for_settle_a_close_call(trials):
    gaps = [2, 2, 2, 0, 0, 0, 0, 0, 0, -1]

    def compare(gaps):
        first = {seed: [gap] for seed, gap in enumerate(gaps)}
        return paired_difference(first, {seed: [0] for seed in first}, TO_PAR)

    close = compare(gaps)
    assert not close.separated
    size = len(gaps) + close.more_instances
    assert 0.7 <= rate(trials, lambda dice: compare(dice.choices(gaps, k=size)).separated) <= 0.95
    assert compare([0] * 10).more_instances is None


def test_repeats_of_an_instance_do_not_narrow_an_interval():
    once = [[-3], [1], [10], [-3]]
    assert estimate_mean([one * 50 for one in once], TO_PAR) == estimate_mean(once, TO_PAR)
    assert estimate_share([[True] * 50, [False] * 50]) == estimate_share([[True], [False]])


@given(st.lists(st.integers(-3, 10), min_size=1, max_size=5), st.integers(1, 40))
def test_no_interval_lacks_width_or_leaves_its_mean_out(scores, copies):
    results = {seed: [score] for seed, score in enumerate(scores * copies)}
    for found in (
        estimate_mean(results.values(), TO_PAR),
        estimate_share([score < 10] for [score] in results.values()),
        estimate_amount([score + 4] for [score] in results.values()),
        paired_difference(results, results, TO_PAR).estimate,
        paired_difference(results, {seed: [10] for seed in results}, TO_PAR).estimate,
    ):
        assert found.low <= found.mean <= found.high
        assert found.low < found.high


def test_nothing_is_estimated_from_nothing():
    assert estimate_mean([[]], TO_PAR) is None
    assert estimate_amount([[0], [0]]) is None
    assert paired_difference({1: [0]}, {2: [0]}, TO_PAR) is None


def test_the_statistics_library_is_loaded_only_when_needed():
    check = "import sys, bashpar.rules.estimates; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
