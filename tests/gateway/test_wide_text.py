"""One emoji makes a whole string take four times its size, so such strings have a limit."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bashpar.agents.gateway.request import MAX_WIDE_BYTES, _wide_bytes, parse_request
from bashpar.errors import TooLargeError


@given(st.lists(st.text('"\\ud8é語😀\U0010ffff', max_size=8), max_size=5), st.booleans())
def test_exactly_the_wide_strings_are_counted_however_they_are_written(texts, escaped):
    written = [json.dumps(text, ensure_ascii=escaped).encode() for text in texts]
    wide = (max(text, default="") > "\uffff" for text in texts)
    expected = sum(len(each) - 2 for each, counts in zip(written, wide, strict=True) if counts)
    assert _wide_bytes(b"[%b]" % b",".join(written)) == expected


def test_a_large_file_may_stand_beside_an_emoji_but_not_in_its_string():
    large = "x" * MAX_WIDE_BYTES
    assert parse_request(json.dumps({"a": "😀", "b": large}).encode())["b"] == large
    with pytest.raises(TooLargeError, match="emoji is 12 MB"):
        parse_request(json.dumps({"a": "😀" + large}).encode())
