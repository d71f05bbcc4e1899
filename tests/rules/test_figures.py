import json
from dataclasses import asdict
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.rules.figures import Entry, Trial, cross_task_table, task_table
from bashpar.rules.statistics import frontier, mean_interval, percentiles, ranks, wilson_interval
from bashpar.rules.world_result import WorldResult


def trial(model, seconds=None, usd=None, *, outage=False, **facts):
    facts = {"play_seconds": seconds or 3600} | facts
    result = WorldResult(met=seconds is not None, met_seconds=seconds, **facts)
    return Trial(Entry(model), result, usd, outage)


def column(trials, name, ranking="time"):
    return [(row.entry.model, getattr(row, name)) for row in task_table(trials, ranking)]


def test_an_entry_is_a_model_at_an_effort_on_a_harness():
    entries = [Entry("M"), Entry("M", None, "other"), Entry("M", "high")]
    rows = task_table([Trial(entry, WorldResult()) for entry in entries], "time")
    assert [row.entry.label for row in rows] == ["M", "M", "M · high"]


def test_a_worked_row():
    trials = [
        trial("A", 600, 1.0, xp_earned=500, level=3),
        trial("A", 1200, 2.0, xp_earned=1000, level=4, outage=True),
        trial("A", None, 6.0, xp_earned=1500, level=5),
    ]
    (row,) = task_table(trials, "time")
    assert (row.attempts, row.met, row.outages, row.best_level) == (3, 2, 1, 5)
    assert (row.share_met, row.share_low, row.share_high) == pytest.approx(
        (2 / 3, 0.2077, 0.9385), abs=1e-4
    )
    assert (row.mean_seconds, row.best_seconds) == (900, 600)
    assert (row.xp_per_hour, row.mean_xp, row.mean_score) == (2000, 1000, None)
    assert (row.cost_per_attempt, row.priced, row.cost_per_success) == (3, 3, 4.5)
    assert (row.rank, row.percentile, row.unseparated, row.on_frontier) == (1, None, False, True)


def test_what_cannot_be_known_is_blank():
    (row,) = task_table([trial("A", play_seconds=0)], "time")
    blanks = {name for name, value in asdict(row).items() if value is None}
    assert blanks == {
        *("mean_seconds", "best_seconds", "mean_score", "xp_per_hour", "percentile"),
        *("cost_per_attempt", "cost_per_success", "on_frontier"),
    }
    assert (task_table([], "time"), cross_task_table({})) == ([], [])


@pytest.mark.parametrize(
    ("trials", "per_attempt", "per_success"),
    [
        pytest.param([trial("A", 60, 2), trial("A", None, 4)], 3, 6, id="misses are paid for"),
        pytest.param([trial("A", 60, 2), trial("A")], 2, None, id="one cost is missing"),
        pytest.param([trial("A", None, 4)], 4, None, id="no success"),
        pytest.param([trial("A", 60, 0.0)], 0, 0, id="free is not unknown"),
    ],
)
def test_costs(trials, per_attempt, per_success):
    (row,) = task_table(trials, "time")
    assert (row.cost_per_attempt, row.cost_per_success) == (per_attempt, per_success)


FIELD = [
    trial("never", None, 0.5),
    trial("flaky", 10, 3),
    trial("flaky", None, 3),
    trial("slow", 900, 1),
    trial("tied", 900),
    trial("fast", 300, 9),
]


def test_share_met_ranks_before_time_and_ties_share():
    order = ["fast", "slow", "tied", "flaky", "never"]
    for name, values in {
        "rank": [1, 2, 2, 4, 5],
        "percentile": [100, 62.5, 62.5, 25, 0],
        "on_frontier": [True, True, None, False, True],
        "unseparated": [True] * 5,
    }.items():
        assert column(FIELD, name) == list(zip(order, values, strict=True))


def test_progress_ranks_by_mean_score_and_hardcore_by_xp():
    trials = [
        trial("A", 60, score=100, xp_earned=900),
        trial("A", None, score=0, xp_earned=0),
        trial("B", None, score=60, xp_earned=300),
    ]
    assert column(trials, "mean_score", "score") == [("B", 60), ("A", 50)]
    assert column(trials, "mean_xp", "xp") == [("A", 450), ("B", 300)]


@pytest.mark.parametrize(
    ("a", "b", "unseparated"),
    [
        pytest.param([60], [3000], True, id="one attempt each"),
        pytest.param([60, 75, 90], [600, 615, 630], False, id="times far apart"),
        pytest.param([60, 300, 600], [300, 600, 900], True, id="times that overlap"),
        pytest.param([60] * 3, [None] * 3, True, id="3 of 3 against 0 of 3"),
        pytest.param([60] * 4, [None] * 4, False, id="4 of 4 against 0 of 4"),
        pytest.param([None] * 9, [None] * 9, True, id="neither ever met it"),
    ],
)
def test_ranks_that_the_data_cannot_separate_are_marked(a, b, unseparated):
    trials = [trial("A", time) for time in a] + [trial("B", time) for time in b]
    assert column(trials, "unseparated") == [("A", unseparated), ("B", unseparated)]


def test_the_cross_task_mean_covers_only_tasks_with_a_percentile():
    tables = {
        "walk": task_table([trial("A", 10), trial("B", 20), trial("C", 30)], "time"),
        "mine": task_table([trial("A", 20), trial("B", 10)], "time"),
        "solo": task_table([trial("Alone", 10)], "time"),
    }
    rows = cross_task_table(tables)
    assert [(row.entry.model, row.mean_percentile, row.tasks) for row in rows] == [
        ("B", 75, 2),
        ("A", 50, 2),
        ("C", 0, 1),
        ("Alone", None, 0),
    ]
    assert rows[2].percentiles == {"walk": 0, "mine": None, "solo": None}


def test_intervals_match_published_values():
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert wilson_interval(1, 1) == pytest.approx((0.2065, 1), abs=1e-4)
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert mean_interval([1, 2, 3]) == pytest.approx((-0.484, 4.484), abs=1e-3)


merits = st.tuples(st.integers(0, 3), st.integers(-2, 0))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.none() | st.integers(0, 4), merits), max_size=12))
def test_the_frontier_is_whoever_no_other_beats_on_both(entries):
    priced = [(cost, merit) for cost, merit in entries if cost is not None]
    assert frontier([cost for cost, _ in entries], [merit for _, merit in entries]) == [
        None if cost is None else not any(c < cost and m > merit for c, m in priced)
        for cost, merit in entries
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(merits, min_size=2, max_size=12))
def test_a_percentile_is_the_share_of_rivals_beaten_with_half_for_a_tie(field):
    placed = percentiles(field)
    for merit, percentile, rank in zip(field, placed, ranks(field), strict=True):
        beaten = sum(other < merit for other in field) + (field.count(merit) - 1) / 2
        assert percentile == pytest.approx(100 * beaten / (len(field) - 1))
        assert rank == 1 + sum(other > merit for other in field)
    assert fmean(placed) == pytest.approx(50)


trials = st.builds(
    trial, st.sampled_from("ABC"), st.none() | st.floats(1, 3600), st.none() | st.floats(0, 99)
)


@settings(derandomize=True, deadline=None)
@given(st.lists(trials, max_size=10), st.sampled_from(["time", "score", "xp"]), st.data())
def test_a_table_is_plain_json_whatever_the_order_of_attempts(attempts, ranking, data):
    table = task_table(attempts, ranking)
    assert task_table(data.draw(st.permutations(attempts)), ranking) == table
    assert all(row.share_low <= row.share_met <= row.share_high for row in table)
    json.dumps([asdict(row) for row in table], allow_nan=False)
