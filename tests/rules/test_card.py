import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.rules import Attempt, Rules, score_room

AT_SCORING = Rules(enforcement="at-scoring")
OUTCOMES = {"-": "failed", "+": "accepted", "!": "cleared"}


def play(script):
    """Read `a- A! `: a letter is an answer, its capital a tweak of it, then the outcome."""
    return [
        Attempt({"answer": letter.lower() * 20 + "?" * letter.isupper()}, OUTCOMES[outcome])
        for letter, outcome in script.split()
    ]


TEN_FAILURES = "a- b- c- d- e- f- g- h- i- j-"


@pytest.mark.parametrize(
    ("script", "minimal", "to_par", "label"),
    [
        ("a!", 1, -3, "one-shot"),
        ("a- A!", 1, -2, "tweak"),
        ("a- b!", 1, -1, "two tries"),
        ("a- b- c!", 1, 0, "par"),
        ("a- A- b!", 1, 0, "par"),
        ("a- b- c- d!", 1, 1, "over par"),
        ("a- b- c- d- e- f- g- h- i- j!", 1, 7, "over par"),
        pytest.param("a- a!", 1, 1, "over par", id="a repeat is a stroke and a penalty"),
        pytest.param("a- b- a- c!", 1, 3, "over par", id="a repeat of any earlier attempt"),
        pytest.param("a- a- a- a- a- a- b!", 1, 10, "over par", id="no worse than the cap"),
        ("a+ b+ c!", 3, -3, "one-shot"),
        ("a+ b- B+ c!", 3, -2, "tweak"),
        pytest.param("a+ b- A+ c!", 3, -1, "two tries", id="a tweak of another attempt"),
        pytest.param("a- b+ A+ c!", 3, -1, "two tries", id="a tweak that comes later"),
        ("a+ b- c- d+ e!", 3, 0, "par"),
        ("", 1, 10, "uncleared"),
        ("a+ b-", 3, 10, "uncleared"),
        pytest.param("a! a- a-", 1, -3, "one-shot", id="nothing counts after the clear"),
        (TEN_FAILURES, 1, 10, "spaz-out"),
        ("a- " * 10, 1, 10, "broken loop"),
        ("a- A- b- B- c- C- d- D- e- E-", 1, 10, "catastrophic"),
    ],
)
def test_the_card(script, minimal, to_par, label):
    score = score_room(play(script), minimal=minimal)
    assert (score.to_par, score.label, score.par) == (to_par, label, minimal + 2)


@pytest.mark.parametrize(("rules", "played"), [(Rules(), (10, False)), (AT_SCORING, (11, True))])
def test_a_pass_after_ten_failures_scores_the_cap(rules, played):
    score = score_room(play(f"{TEN_FAILURES} k!"), rules=rules)
    assert (score.to_par, score.catastrophic) == (10, True)
    assert (score.attempts, score.cleared) == played


def test_a_season_sets_the_numbers():
    rules = Rules(cap=5, max_failures=3, repeat_penalty=1, par_allowance=3)
    scores = [score_room(play(script), 1, rules) for script in ("a!", "a- a!", "a- b- c- d!")]
    assert [score.to_par for score in scores] == [-4, -1, 5]


def test_a_minimal_clear_of_nothing_is_refused():
    with pytest.raises(InvalidError, match="at least 1"):
        score_room([], minimal=0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("enforcement", "never"),
        ("cap", 0),
        ("cap", True),
        ("max_calls", 1.5),
        ("idle_seconds", 0),
        ("ledger_open_days", -1),
        ("tweak_similarity", 85),
        ("tweak_similarity", "high"),
        ("repeat_window_hours", float("inf")),
    ],
)
def test_a_senseless_setting_is_refused_by_name(name, value):
    with pytest.raises(InvalidError, match=f"{name} must be"):
        Rules(**{name: value})


def test_rules_survive_json():
    rules = Rules(run_seconds=None)
    assert Rules(**json.loads(json.dumps(dataclasses.asdict(rules)))) == rules


FAILURES = st.lists(st.sampled_from(["a-", "A-", "b-", "B-", "c-", "d-"]), max_size=14)


@settings(derandomize=True, deadline=None)
@given(FAILURES, st.sampled_from(["", "a!", "A!", "z!"]))
def test_a_score_is_bounded_and_the_same_under_either_enforcement(failures, last):
    attempts = play(" ".join([*failures, last]))
    score = score_room(attempts)
    assert -3 <= score.to_par <= 10
    assert score.failures <= 10
    assert score.catastrophic == (len(failures) >= 10)
    assert score.to_par == score_room(attempts, rules=AT_SCORING).to_par


@settings(derandomize=True, deadline=None)
@given(FAILURES, st.sampled_from(["a-", "Z-", "y-"]))
def test_one_more_failure_always_costs_until_the_cap(failures, another):
    before = score_room(play(" ".join([*failures, "z!"]))).to_par
    after = score_room(play(" ".join([*failures, another, "z!"]))).to_par
    assert after > before or after == before == 10
