"""The board of a holdout's rounds."""

import random
from dataclasses import replace

import pytest

from bashpar.audit.report import DiffersError
from bashpar.audit.rounds import check_rounds
from bashpar.rules.facts import RunFacts
from bashpar.rules.rounds import RoundSchedule, latest_round
from bashpar.rules.rulings import Rulings, SeasonRuling
from bashpar.rules.seeds import is_holdout_nonce
from bashpar.rules.settings import DEFAULT_RULES, Rules

VOID = None
ACES = [-3] * 5


class Holdout:
    """A score is a confirmed total, VOID, or a pair: an unconfirmed total and its repeat's."""

    def __init__(self):
        self.schedules, self.runs = [], []

    def play(self, number=1, state="done", **scores):
        seeds = {}
        for entrant, own in scores.items():
            for seed, score in enumerate(own, start=1):
                total, again = score if isinstance(score, tuple) else (score, 7)
                first = self._add(entrant, total)
                seeds[first] = seed
                if total is not VOID:
                    cleared = (not isinstance(score, tuple),)
                    seeds[self._add(entrant, again, repeat_of=first, cleared=cleared)] = seed
        self.schedules.append(RoundSchedule(number, state, sorted(scores), seeds))
        return self

    def _add(self, entrant, total, **more):
        number = len(self.runs) + 1
        known = {"course": "finals", "mode": "holdout", "publication": "published"}
        status = "void" if total is VOID else "cleared"
        named = {"id": f"{entrant}-{number}", "entrant": entrant, "number": number}
        more = {"cleared": (True,), **more}
        self.runs.append(RunFacts(**named, **known, status=status, to_par=total, **more))
        return named["id"]

    def board(self, *rulings):
        return latest_round(self.schedules, self.runs, DEFAULT_RULES, Rulings(rulings))

    def ranks(self, *rulings):
        return [(row.rank, row.entrant, row.value) for row in self.board(*rulings)[1]]


def strike(**target):
    signed = {"manifest_sha256": "", "number": 1, "prev": "", "admin": "root", "at": 0}
    return SeasonRuling(kind="strike", reason="copied", **signed, **target)


def test_new_seasons_draw_five_seeds_and_old_ones_keep_theirs():
    assert (DEFAULT_RULES.round_seeds, Rules().round_seeds) == (5, 0)
    nonces = "", "1/1", "12/5", "1/6", "0/1", "01/1", "1/1\n", "easy"
    assert [each for each in nonces if is_holdout_nonce(each, 5)] == ["1/1", "12/5"]
    assert [each for each in nonces if is_holdout_nonce(each, 0)] == [""]


def test_the_latest_complete_round_ranks():
    holdout = Holdout().play(1, ada=ACES, bob=[0] * 5).play(2, ada=[1] * 5, bob=[-3, 0, 0, 0, 0])
    holdout.play(3, "cancelled", ada=ACES).play(3, bob=ACES).play(4, "open", ada=ACES)
    assert holdout.board()[0].number == 2
    assert holdout.ranks() == [(1, "bob", -0.6), (2, "ada", 1)]
    holdout.runs[20] = replace(holdout.runs[20], publication="held")
    assert holdout.board()[0].number == 1
    assert Holdout().play(1, "open", ada=ACES).board() == (None, [])


def test_an_unconfirmed_run_counts_at_the_worse_of_its_two_scores():
    (row,) = Holdout().play(ada=[-3, (-3, 10), (12, 10), -1, -3]).board()[1]
    assert [each.to_par for each in row.scores] == [-3, 10, 12, -1, -3]
    assert (row.rank, row.value) == (1, 3)


def test_a_seed_that_stays_void_for_anyone_is_dropped_for_everyone():
    holdout = Holdout().play(ada=[10, 10, -3, -3, -3], bob=[VOID, (0, VOID), 0, 0, 0])
    played, _ = holdout.board()
    assert (played.seeds, played.dropped) == ([3, 4, 5], [1, 2])
    assert holdout.ranks() == [(1, "ada", -3), (2, "bob", 0)]
    holdout.play(2, ada=[0, VOID, VOID, VOID, VOID], bob=[VOID, 0, 0, 0, 0])
    assert holdout.board()[0].number == 1


def test_only_a_latecomer_with_a_result_changes_a_round():
    holdout = Holdout().play(ada=[10, 0, 0, 0, 0], bob=[VOID] * 5)
    holdout.play(1, "open", cat=[VOID, -3]).play(1, "cancelled", dan=[-3, VOID])
    assert (holdout.ranks(), holdout.board()[0].absent) == ([(1, "ada", 2)], ["bob", "cat", "dan"])
    assert holdout.play(eve=[VOID, -1, -1, -1, -1]).ranks() == [(1, "eve", -1), (2, "ada", 0)]


def test_no_clock_decides_and_close_ranks_are_marked():
    holdout = Holdout().play(ada=ACES, bob=ACES, cat=[-3, -3, -3, -1, 0], dan=[10] * 5)
    holdout.runs = [replace(run, seconds=1000 - run.number) for run in holdout.runs]
    rows = holdout.board()[1]
    assert [(row.rank, row.close_to) for row in rows] == [
        *((1, ["bob"]), (1, ["ada", "cat"]), (3, ["bob"]), (4, []))
    ]
    assert all(row.low < row.value < row.high for row in rows)


def test_intervals_cover_the_truth_and_copies_are_seldom_told_apart():
    dice, scores = random.Random(5), [-3, -3, -3, -2, -1, 0, 1, 10]
    boards = [
        Holdout().play(ada=dice.choices(scores, k=5), bob=dice.choices(scores, k=5)).board()[1]
        for _ in range(300)
    ]
    truth = sum(scores) / len(scores)
    assert sum(row.low <= truth <= row.high for rows in boards for row in rows) >= 0.93 * 600
    assert sum(not rows[0].close_to for rows in boards) <= 0.07 * 300


def test_a_board_tells_nothing_that_totals_and_confirmations_dont():
    holdout = Holdout().play(ada=[-3, 0, (1, 10), 4, -3], bob=[10, 0, 0, 0, 20])
    before = holdout.board()
    holdout.runs = [
        replace(run, cleared=run.cleared * 6, seconds=run.number, tokens=9, status="gave_up")
        for run in holdout.runs
    ]
    assert holdout.board() == before


def test_a_strike_takes_a_row_off_the_ranks_and_drops_no_seed():
    holdout = Holdout().play(ada=ACES, bob=[10, 0, 0, 0, 0])
    for ruling in strike(entrant="ada"), strike(entrant="ada", run="ada-1"):
        assert holdout.ranks(ruling) == [(1, "bob", 2), (None, "ada", -3)]
        assert holdout.board(ruling)[1][1].mark == "struck"
    assert holdout.ranks(strike(entrant="ada", run="ada-2"))[0] == (1, "ada", -1)


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (lambda it: it.play(ada=ACES), "joined round 1 twice"),
        (lambda it: it.play(3, ada=ACES), "the rounds' numbers"),
        (lambda it: it.play(2, "open", ada=ACES), "unfinished"),
        (lambda it: it.schedules[0].runs.pop("ada-1"), "the rounds' runs"),
        (lambda it: it.schedules[0].runs.update({"ada-1": 2}), "the nonce of run ada-1"),
        (lambda it: it.schedules[0].runs.update({"ada-3": 1}), "scored twice"),
        (lambda it: it.schedules[0].entrants.clear(), "no entrant of its schedule"),
    ],
)
def test_the_audit_refuses_rounds_that_the_runs_contradict(forge, cause):
    holdout, nonces = Holdout().play(ada=ACES), {"ada-1": "1/1"}
    assert "1 round" in check_rounds(holdout.schedules, holdout.runs, nonces, retired=True)
    forge(holdout)
    with pytest.raises(DiffersError, match=cause):
        check_rounds(holdout.schedules, holdout.runs, nonces, retired=True)
