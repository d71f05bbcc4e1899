import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Indel

from bashpar.errors import InvalidError
from bashpar.rules import Attempt, Rules
from bashpar.rules.attempts import TWEAK_MEMORY, Classifier

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc"), inner, max_size=3),
    max_leaves=6,
)


def classes(*arguments, **rules):
    return list(map(Classifier(Rules(**rules)).add, arguments))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        pytest.param({"a": 1, "b": 2}, {"b": 2, "a": 1}, "identical", id="key order"),
        pytest.param({"a": {"x": 1, "y": 2}}, {"a": {"y": 2, "x": 1}}, "identical", id="nested"),
        pytest.param({"a": "caf\u00e9"}, {"a": "cafe\u0301"}, "identical", id="composition"),
        pytest.param({"\u00e9": 1}, {"e\u0301": 1}, "identical", id="composition of a key"),
        pytest.param({"a": "x\ny\nz"}, {"a": "x\r\ny\rz"}, "identical", id="line ends"),
        pytest.param({"a": "x\ny"}, {"a": "x \t\ny"}, "identical", id="trailing blanks"),
        pytest.param({"a": ["x"]}, {"a": ["\n  x \n"]}, "identical", id="space around a value"),
        pytest.param({}, {}, "identical", id="no arguments"),
        pytest.param({"a": "\ud800"}, {"a": "\ud800"}, "identical", id="a lone surrogate"),
        pytest.param({"a": "database-1"}, {"a": "Database-1"}, "tweak", id="case is kept"),
        pytest.param({"a": "if x:\n  y"}, {"a": "if x:\n    y"}, "tweak", id="indentation is kept"),
        pytest.param({"a": 1}, {"a": "1"}, "tweak", id="types are kept"),
        pytest.param({"a": "x"}, {"b": "x"}, "tweak", id="keys are kept"),
        pytest.param({"a": 1}, {"a": True}, "unique", id="true is not one"),
        pytest.param({"a": [1, 2]}, {"a": [2, 1]}, "unique", id="list order is kept"),
        pytest.param({"the_long_key": "a"}, {"the_long_key": "b"}, "unique", id="keys don't count"),
        pytest.param({"a": "x" * 20}, {"a": "x" * 17 + "abc"}, "tweak", id="exactly 0.85"),
        pytest.param({"a": "x" * 19}, {"a": "x" * 16 + "abc"}, "unique", id="just under 0.85"),
    ],
)
def test_a_second_attempt(first, second, expected):
    assert classes(first, second) == ["unique", expected]


def test_any_earlier_attempt_counts():
    tried = [{"a": "first answer"}, {"a": "12345"}, {"a": "first answer!"}, {"a": "12345"}]
    assert classes(*tried) == ["unique", "unique", "tweak", "identical"]


def test_the_season_sets_the_threshold():
    assert classes({"a": "abcd"}, {"a": "abxy"}, tweak_similarity=0.5) == ["unique", "tweak"]


def test_a_repeat_is_caught_beyond_the_memory_for_tweaks():
    between = [{"a": count} for count in range(TWEAK_MEMORY)]
    assert classes({"a": "first answer"}, *between, {"a": "first answer"})[-1] == "identical"
    assert classes({"a": "first answer"}, *between, {"a": "first answer!"})[-1] == "unique"


def test_an_unknown_outcome_is_refused():
    with pytest.raises(InvalidError, match="'passed'"):
        Attempt({}, "passed")


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text("abc"), JSON, max_size=4), st.text())
def test_cosmetic_changes_never_hide_a_repeat(args, text):
    dressed = " \n" + unicodedata.normalize("NFD", text.replace("\r", "")).replace("\n", " \r\n")
    first = args | {"text": text.replace("\r", "")}
    second = {"text": dressed} | dict(reversed(args.items()))
    assert classes(first, second) == ["unique", "identical"]


@settings(derandomize=True, deadline=None)
@given(st.text("ab", min_size=8, max_size=24), st.text("ab", min_size=8, max_size=24))
def test_a_tweak_is_what_indel_similarity_says(first, second):
    similar = round(Indel.normalized_similarity(first, second), 9) >= 0.85
    assert (classes({"a": first}, {"a": second})[1] != "unique") == similar


@settings(derandomize=True, deadline=None)
@given(*[st.text("a\u00e1\u0301\u0316\u0323\u0f73\u1100\u1161\uac00", max_size=3)] * 2)
def test_texts_are_identical_exactly_when_they_compose_alike(first, second):
    for other in (second, first[::-1]):
        alike = unicodedata.normalize("NFC", first) == unicodedata.normalize("NFC", other)
        assert (classes({"a": first}, {"a": other})[1] == "identical") == alike
