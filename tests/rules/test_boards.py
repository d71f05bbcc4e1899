import pytest

from bashpar.rules.boards import rank
from bashpar.rules.confirmation import confirm
from bashpar.rules.standings import standing, standings
from tests.support.facts import official, repeat, run


def board(name, runs, course="main"):
    rows = rank(name, standings(runs, course))
    return [(row.rank, row.entrant, row.value, row.mark) for row in rows]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((True, True), (True, True), "official"),
        pytest.param((True, False), (True, True), "official", id="the repeat may get further"),
        pytest.param((True, False), (True, False), "official", id="a DNF can be confirmed"),
        ((True, True), (True, False), "unconfirmed"),
        pytest.param((True, False), (False, True), "unconfirmed", id="other rooms won't do"),
        pytest.param((False, False), (False, False), "unconfirmed", id="it must clear one"),
    ],
)
def test_a_repeat_confirms_by_the_rooms_that_it_clears(first, second, expected):
    played = run(1, cleared=first)
    assert confirm(played, repeat(played, cleared=second)) == expected


@pytest.mark.parametrize("publication", ["pending", "held"])
def test_an_unpublished_repeat_decides_nothing(publication):
    assert confirm(run(1), repeat(run(1), publication=publication)) == "provisional"


def test_only_a_void_repeat_can_be_taken_again():
    first = run(1, 2)
    void = repeat(first, 2, status="void", cleared=(False, False))
    failed = repeat(first, 2, status="gave_up", cleared=(False, False))
    assert board("absolute", [first, void]) == [(None, "ada", 2, "provisional")]
    assert board("absolute", [first, void, repeat(first, 3)]) == [(1, "ada", 2, "official")]
    assert board("absolute", [first, failed, repeat(first)]) == [(None, "ada", None, "unconfirmed")]


def test_growth_ranks_improvement_and_absolute_ranks_the_score():
    runs = [
        *official(1, -5),
        *official(2, -6),
        run(1, 20, entrant="bo", status="gave_up", cleared=(False, False), abandoned=True),
        *official(2, 1, entrant="bo"),
        run(1, 20, entrant="cy"),
        run(2, -6, entrant="cy"),
    ]
    assert board("growth", runs) == [
        (1, "bo", 19, "official"),
        (2, "ada", 1, "official"),
        (None, "cy", 26, "provisional"),
    ]
    assert board("absolute", runs) == [
        (1, "ada", -6, "official"),
        (2, "bo", 1, "official"),
        (None, "cy", -6, "provisional"),
    ]
    leader = rank("growth", standings(runs, "main"))[0]
    assert (leader.baseline.to_par, leader.baseline.abandoned, leader.runs) == (20, True, 2)


def test_only_a_better_provisional_number_stands_beside_the_official_one():
    runs = [run(1, 9), *official(2, 4), run(3, 4, seconds=1)]
    assert rank("growth", [standing(runs)])[0].provisional is None
    [row] = rank("growth", [standing([*runs, run(4, 1)])])
    assert (row.value, row.provisional_value, row.provisional.run) == (5, 8, "ada-4")


def test_an_unconfirmed_baseline_stays_the_baseline():
    first = run(1, -6)
    runs = [first, repeat(first, cleared=(True, False)), *official(2, 0)]
    assert board("growth", runs) == [(1, "ada", -6, "official")]


@pytest.mark.parametrize("publication", ["pending", "held"])
def test_no_later_run_stands_in_for_an_unpublished_baseline(publication):
    runs = [run(1, -6, publication=publication), run(2, 20), *official(3, 0)]
    assert board("growth", runs) == [(None, "ada", None, "baseline pending")]
    assert board("absolute", runs) == [(1, "ada", 0, "official")]


def test_a_void_or_practice_run_is_no_baseline():
    runs = [run(1, 20, mode="practice"), run(2, 20, status="void"), *official(3, 4)]
    assert (standing(runs).baseline.run, standing(runs).runs) == ("ada-3", 1)


def test_missing_zero_negative_and_tied_scores_on_one_board():
    runs = [
        *official(1, 0, entrant="zero"),
        *official(1, -2, entrant="tied-b"),
        *official(1, -2, entrant="tied-a"),
        *official(1, -2, entrant="quick", seconds=59),
        run(1, None, entrant="playing", status="live", publication="pending"),
    ]
    assert [row[:3] for row in board("absolute", runs)] == [
        (1, "quick", -2),
        (2, "tied-a", -2),
        (2, "tied-b", -2),
        (4, "zero", 0),
    ]


def test_only_measured_tokens_of_a_cleared_course_rank():
    runs = [
        *official(1, -6, tokens=900),
        *official(2, 5, tokens=700),
        *official(1, entrant="bo", tokens=800),
        *official(1, entrant="claims", reported_tokens=1),
        *official(1, entrant="script", tokens=0),
        *official(1, entrant="dnf", tokens=5, status="gave_up", cleared=(True, False)),
        *official(1, entrant="struck", tokens=5, cleared=(True, False)),
        run(1, entrant="new", tokens=10),
    ]
    assert board("tokens", runs) == [
        (1, "ada", 700, "official"),
        (2, "bo", 800, "official"),
        (None, "new", 10, "provisional"),
        (None, "claims", None, "self-reported"),
    ]


def test_the_holdout_has_a_board_of_its_own():
    runs = [*official(1, 3), *official(2, -1, mode="holdout", course="final")]
    assert board("holdout", runs, "final") == [(1, "ada", -1, "official")]
    assert board("absolute", runs) == [(1, "ada", 3, "official")]
