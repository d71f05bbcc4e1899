"""The chain, and the score that is replayed from it."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.rules import Attempt, Rules, score_room
from bashpar.rules.attempts import Classifier
from bashpar.rules.entries import Called, Judged, Noted, Opening
from bashpar.rules.ledger import GENESIS, ChainError, Entry, Header, seal, verify_chain
from bashpar.rules.play import replay
from bashpar.rules.seeds import holdout_seed, practice_seed, ranked_seed

quick = settings(derandomize=True, max_examples=150, deadline=None)


def chained(steps):
    entries, head = [], GENESIS
    for seq, (kind, meta, data) in enumerate(steps):
        payload, digest = seal(data)
        entries.append(Entry.of(Header("run", seq, head, seq, seq, kind, meta, digest), payload))
        head = entries[-1].hash
    return entries


def played(attempts, status):
    """The steps of a run of two rooms that gets no further than the first."""
    opening = Opening(
        **dict.fromkeys(["season", "manifest_sha256", "course", "entrant", "nonce"], ""),
        **dict.fromkeys(["serial", "repeat_of", "agent"]),
        format="course",
        mode="practice",
        number=0,
        seed_sha256="",
        backend="docker",
        rules=Rules(),
        rooms=["a", "b"],
    )
    steps, classifier = (
        [("open", {}, opening), ("room", {"name": "a", "minimal": 1}, {})],
        Classifier(),
    )
    judged = Judged(output="", work={}, snapshot=None, outputs=None, artifact=None)
    for attempt in attempts:
        meta = {
            "call": len(steps),
            "outcome": attempt.outcome,
            "class": classifier.add(attempt.args),
        }
        steps.append(("call", {"goal": True}, Called("answer", attempt.args)))
        steps.append(("verdict", meta | {"near_previous": classifier.near_previous[-1]}, judged))
    return [*steps, ("end", {"status": status}, Noted(""))]


def failures(*words):
    return [Attempt({"word": word}, "failed") for word in words]


LINES = [entry.line() for entry in chained(played(failures("a", "b"), "gave_up"))]


@quick
@given(st.data())
def test_no_changed_byte_passes(data):
    text = bytearray(b"".join(LINES))
    position = data.draw(st.integers(0, len(text) - 2))
    text[position] ^= data.draw(st.integers(1, 255))
    with pytest.raises(ChainError):
        list(verify_chain(bytes(text).split(b"\n")[:-1]))


@quick
@given(st.lists(st.sampled_from(range(len(LINES))), min_size=1))
def test_only_a_prefix_of_the_lines_passes(order):
    passed = False
    with contextlib.suppress(ChainError):
        passed = bool(list(verify_chain(LINES[index] for index in order)))
    assert passed == (order == list(range(len(order))))


def test_the_chain_verifies_with_payloads_withheld_or_windows_line_ends():
    entries = list(verify_chain([*(line[:-1] + b"\r\n" for line in LINES), b"\r\n"]))
    for entry in entries:
        entry.payload = None
    assert list(verify_chain(entry.line() for entry in entries)) == entries


@quick
@given(st.lists(st.sampled_from(["0123456789", "012345678x", "other"]), min_size=1, max_size=10))
def test_a_replay_scores_as_the_card_does(words):
    attempts = [*failures(*words[:-1]), Attempt({"word": words[-1]}, "cleared")]
    _, play = replay(chained(played(attempts, "gave_up")))
    assert play.card().to_par == score_room(attempts).to_par + Rules().cap


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        pytest.param(played(failures("a"), "cleared"), "live, not cleared", id="claimed clear"),
        pytest.param(played(failures(*"abcdefghij"), "void"), "not void", id="voided catastrophe"),
        pytest.param(played(failures(*"abcdefghijk"), "catastrophic"), "over", id="an eleventh"),
        pytest.param(
            [*played([], "gave_up")[:2], ("room", {"name": "b", "minimal": 1}, {})],
            "wasn't cleared",
            id="skipped room",
        ),
        pytest.param(
            [
                (kind, meta | {"class": "unique"}, data)
                for kind, meta, data in played(failures("a", "a"), "gave_up")
            ],
            "is identical",
            id="hidden repeat",
        ),
    ],
)
def test_a_replay_refuses_what_no_run_could_have_written(steps, named):
    with pytest.raises(ChainError, match=named):
        replay(chained(steps))


def test_every_input_moves_a_seed_and_the_seed_spaces_are_apart():
    inputs = ["11" * 32, "main", "ada", 1, "nonce"]
    others = ["22" * 32, "other", "bo", 2, "fresh"]
    seeds = [ranked_seed(*inputs[:n], *others[n : n + 1], *inputs[n + 1 :]) for n in range(6)]
    seeds += [practice_seed("main", seeds[-1]), holdout_seed(inputs[0], "main", "nonce")]
    assert len(set(seeds)) == len(seeds)
