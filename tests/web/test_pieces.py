"""The site's pure parts: frames, differences, axes and formats."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.rules.entries import Answered, Called
from bashpar.rules.ledger import Entry, Header, seal
from bashpar.rules.usage import Usage
from bashpar.web import formats
from bashpar.web.differences import differences
from bashpar.web.frames import ANSWER_WINDOW, frames
from bashpar.web.plots import Axis, Dot, Plot, letters, linear_ticks, log_ticks, staircase

quick = settings(derandomize=True, max_examples=100, deadline=None)


def entry(seq, kind, data, **meta):
    payload, digest = seal(data)
    return Entry.of(Header("run", seq, "", 0, 0, kind, meta, digest), payload)


def call(seq, **args):
    return entry(seq, "call", Called("bash", args), tool="bash", goal=False, room=0)


def result(seq, call):
    return entry(seq, "result", Answered(f"answer to {call}"), call=call)


def test_answers_join_their_calls_however_the_calls_nest():
    found = frames([result(0, -1), call(1), call(2), result(3, 2), call(4), result(5, 1)], 3, 99)
    assert [(each.header.seq, each.output.shown) for each in found] == [
        (1, "answer to 1"),
        (2, "answer to 2"),
    ]


def test_an_answer_far_from_its_call_has_a_frame_of_its_own():
    asked, answered = frames([call(1), result(ANSWER_WINDOW + 2, 1)], 999, 99)
    assert (asked.answer, answered.output.shown) == (None, "answer to 1")


def test_a_call_with_endless_arguments_has_a_small_frame():
    (frame,) = frames([call(1, **{"k" * 99 + str(n): "v" * 99 for n in range(5000)})], 9, 50)
    assert sum(len(text.label + text.shown) for text in frame.texts) < 1000
    assert frame.cut


def test_a_models_frame_has_its_words_and_its_cost():
    reply = json.dumps({"choices": [{"message": {"content": "I will look."}}]})
    meta = {"api": "chat", "streamed": False, **Usage(7, 5, cost_usd=0.25).to_meta()}
    (frame,) = frames([entry(1, "usage", {"text": reply}, **meta)], 9, 99)
    assert ([text.shown for text in frame.texts], frame.usage.tokens) == (["I will look."], 12)


@quick
@given(*[st.text("ab \n.é", max_size=60)] * 2)
def test_a_difference_holds_both_texts(old, new):
    found = differences({"arg": old, "same": 1}, {"arg": new, "same": 1}, 10_000)
    assert [each.name for each in found] == ["arg"] * (old != new)
    for each in found:
        assert "".join(text for change, text in each.pieces if change != "added") == old
        assert "".join(text for change, text in each.pieces if change != "removed") == new


def test_a_change_at_the_end_of_a_long_file_is_shown_without_the_rest():
    lines = "".join(f"line {number}\n" for number in range(6000))
    (found,) = differences({"file": lines + "exit 1"}, {"file": lines + "exit 0"}, 1500)
    assert [change for change, _ in found.pieces] == ["skipped", "kept", "removed", "added"]
    assert found.pieces[1][1].endswith("line 5999\nexit ")


def test_a_rewrite_shows_some_of_both_sides_within_the_limit():
    old, new = ({f"file:{n}": word * 9000 for n in range(50)} for word in ("old,", "new;"))
    pieces = [piece for each in differences(old, new, 1500) for piece in each.pieces]
    assert {"removed", "added"} <= {change for change, _ in pieces}
    assert sum(len(text) for _, text in pieces) < 2000


@quick
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=9))
def test_every_value_lies_on_its_axis(values):
    ticks = linear_ticks(values)
    assert 2 <= len(ticks) <= 7
    assert all(0 <= Axis("", ticks, str).place(value) <= 100 for value in values)
    costs = [(abs(value) + 1) / 1e6 for value in values]
    assert all(0 <= Axis("", log_ticks(costs), str, True).place(cost) <= 100 for cost in costs)


def test_dots_that_lie_together_share_a_label():
    axis = Axis("", [0, 100], str)
    dots = [Dot(x, 50, "", "", letters(index)) for index, x in [(0, 10), (1, 12), (26, 60)]]
    assert Plot(axis, axis, [], dots).labels == [(10, 50, "A, B"), (60, 50, "AA")]


def test_the_frontier_rises_only_at_a_dearer_entry():
    assert staircase([(1, 5), (3, 9)]) == [(1, 5), (3, 5), (3, 9)]


@pytest.mark.parametrize(
    ("write", "value", "expected"),
    [
        (formats.dollars, None, "–"),
        (formats.dollars, 0, "$0.00"),
        (formats.dollars, 0.00001, "$0.00001"),
        (formats.dollars, 0.0042, "$0.0042"),
        (formats.dollars, 0.0144, "$0.0144"),
        (formats.dollars, 0.018, "$0.018"),
        (formats.dollars, 0.1 + 0.2, "$0.30"),
        (formats.dollars, 1234.5, "$1,234.50"),
        (formats.duration, 0.0314, "31 ms"),
        (formats.duration, 59.97, "1 min"),
        (formats.duration, 754, "12 min 34 s"),
        (formats.duration, 43_200, "12 h"),
        (formats.to_par, 0, "E"),
        (formats.to_par, -3, "−3"),
        (formats.clock, 3725, "1:02:05"),
    ],
)
def test_formats(write, value, expected):
    assert write(value) == expected
