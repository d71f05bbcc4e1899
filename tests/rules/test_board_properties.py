from dataclasses import replace
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.rules.boards import rank
from bashpar.rules.standings import standings
from tests.support.facts import repeat, run

BOARDS = st.sampled_from(["growth", "absolute", "tokens"])
ENDS = st.fixed_dictionaries(
    {
        "status": st.sampled_from(["cleared"] * 4 + ["gave_up", "void"]),
        "publication": st.sampled_from(["published"] * 4 + ["pending", "held"]),
        "cleared": st.sampled_from([(True, True)] * 4 + [(True, False), (False, False)]),
        "seconds": st.integers(1, 4),
        "tokens": st.sampled_from([None, 0, 100, 200, 300]),
        "reported_tokens": st.sampled_from([None, 1]),
    }
)
seeded = settings(derandomize=True, deadline=None, max_examples=80)


@st.composite
def seasons(draw):
    """Runs of every kind and fate, in the order that they opened."""
    runs = []
    for _ in range(draw(st.integers(3, 12))):
        first = run(
            len(runs) + 1,
            draw(st.integers(-5, 5)),
            entrant=draw(st.sampled_from(["ada", "bo", "cy"])),
            mode=draw(st.sampled_from(["ranked"] * 4 + ["practice"])),
            **draw(ENDS),
        )
        runs.append(first)
        for _ in range(draw(st.sampled_from([1, 1, 0, 2]))):
            runs.append(repeat(first, len(runs) + 1, **draw(ENDS)))
    return runs


def rows(board, runs):
    return rank(board, standings(runs, "main"))


def baselines(runs):
    found = standings(runs, "main")
    return {
        each.entrant: (each.baseline.run, each.baseline.to_par) for each in found if each.baseline
    }


@seeded
@given(BOARDS, seasons())
def test_a_practice_void_repeat_or_unaudited_run_is_never_on_a_board(board, runs):
    by_id = {each.id: each for each in runs}
    for row in rows(board, runs):
        for result in filter(None, [row.result, row.provisional, row.baseline]):
            shown = by_id[result.run]
            assert (shown.mode, shown.publication, shown.repeat_of) == ("ranked", "published", None)
            assert shown.status != "void"
            assert (shown.entrant, shown.to_par) == (row.entrant, result.to_par)
        if row.rank:
            second = next(r for r in runs if r.repeat_of == row.result.run and r.status != "void")
            assert second.publication == "published"
            assert sum(second.cleared) >= max(1, sum(by_id[row.result.run].cleared))


@seeded
@given(BOARDS, seasons(), st.randoms(use_true_random=False))
def test_practice_void_runs_and_the_order_given_change_nothing(board, runs, random):
    real = [each for each in runs if each.mode == "ranked" and each.status != "void"]
    random.shuffle(real)
    assert rows(board, real) == rows(board, runs)


@seeded
@given(seasons(), st.data())
def test_a_baseline_never_moves(runs, data):
    """Runs open in order, but audits and rulings come in any order, and may void."""
    seen, known = [], {}
    for fate in runs:
        seen.append(replace(fate, status="live", publication="pending", to_par=None))
        for index in data.draw(st.sets(st.integers(0, len(seen) - 1), max_size=3)):
            seen[index] = runs[index]
        assert known.items() <= baselines(seen).items()
        known = baselines(seen)
    assert known.items() <= baselines(runs).items()


@seeded
@given(BOARDS, seasons())
def test_wall_clock_only_breaks_ties(board, runs):
    def numbers(played):
        return [(row.mark, row.value) for row in rows(board, played)]

    def by_entrant(played):
        return {row.entrant: row.value for row in rows(board, played)}

    retimed = [replace(each, seconds=1000 / each.seconds) for each in runs]
    assert numbers(retimed) == numbers(runs)
    assert by_entrant(retimed) == by_entrant(runs)
    for upper, lower in pairwise(row for row in rows(board, runs) if row.rank):
        if upper.value == lower.value:
            assert upper.result.seconds <= lower.result.seconds
            assert (upper.rank == lower.rank) == (upper.result.seconds == lower.result.seconds)
        else:
            assert (upper.value > lower.value) == (board == "growth")
