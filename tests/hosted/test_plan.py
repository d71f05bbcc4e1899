from collections import Counter
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.scheduling import plan
from bashpar.scheduling.plan import REQUEUE_AFTER_S, RunTry, due, finished


def progress(count, turns, repeats):
    return plan.progress(range(count), turns, repeats=repeats, waits=REQUEUE_AFTER_S)


def is_finished(entries, turns):
    return len(finished(entries, turns)) == len(entries)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(1, 5), st.integers(1, 3), st.booleans(), st.randoms(use_true_random=False))
def test_a_schedule_ends_within_its_limit_and_scores_nobody_twice(count, limit, repeats, dice):
    turns, now = [], 0
    while not is_finished(entries := progress(count, turns, repeats=repeats), turns):
        for entry in due(entries, limit, now):
            turns.append(RunTry(f"run {len(turns)}", entry.entry, entry.to_repeat, "live"))
        live = [number for number, turn in enumerate(turns) if turn.outcome == "live"]
        assert len(live) <= limit
        if live:
            number, outcome = dice.choice(live), dice.choice(["scored", "lost"])
            turns[number] = replace(turns[number], outcome=outcome, ended_at=now, settled=True)
        now += 600
    scored = Counter((turn.entry, turn.repeat_of) for turn in turns if turn.outcome == "scored")
    assert set(scored.values()) <= {1}
    for entry in entries:
        played = sum(number == entry.entry for number, _ in scored)
        assert (entry.state == "done") == (played == 1 + repeats)
    tries = Counter((turn.entry, turn.repeat_of) for turn in turns)
    assert max(tries.values()) <= len(REQUEUE_AFTER_S) + 1


def test_tries_are_spaced_out():
    turns = [RunTry(name, 0, None, "lost", ended_at=100) for name in "ab"]
    entries = progress(1, turns, repeats=True)
    assert not due(entries, 1, 99 + REQUEUE_AFTER_S[1])
    assert due(entries, 1, 100 + REQUEUE_AFTER_S[1])


def test_a_first_run_that_a_ruling_voids_is_played_and_repeated_anew():
    held = [RunTry("a", 0, None, "scored"), RunTry("b", 0, "a", "scored", settled=True)]
    assert not is_finished(progress(1, held, repeats=True), held)
    voided = [replace(held[0], outcome="lost"), held[1]]
    assert due(progress(1, voided, repeats=True), 1, 0)[0].to_repeat is None
    again = [*voided, RunTry("c", 0, None, "scored")]
    assert due(progress(1, again, repeats=True), 1, 0)[0].to_repeat == "c"
