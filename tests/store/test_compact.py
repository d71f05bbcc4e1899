"""A call or result is stored at its own size, and comes back as the very bytes that were hashed."""

from hashlib import sha256

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.errors import UnavailableError
from bashpar.rules.entries import Answered, Called
from bashpar.rules.ledger import seal
from bashpar.store.blobs import Blobs
from bashpar.store.compact import compact, expand, raw_file, seal_bulk
from bashpar.store.storage import Folder

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)
quick = settings(max_examples=150, derandomize=True, deadline=None)


def stored(data):
    payload, _ = seal(data)
    kept = compact(payload, data)
    assert expand(kept) == payload
    return kept


def assert_sealed_as_any_payload(data):
    bulk = seal_bulk(data, 0)
    payload = expand(b"".join(bulk.pieces))
    assert sha256(payload).hexdigest() == bulk.digest()
    assert payload.partition(b",")[2] == seal(data)[0].partition(b",")[2]


@quick
@given(st.binary(min_size=1) | st.text(min_size=1).map(str.encode))
def test_any_output_is_stored_at_its_own_size(piece):
    output = piece * 600
    text = output.decode(errors="replace")
    raw = None if text.encode() == output else output
    assert len(stored(Answered(text, 0, len(output), raw=raw))) <= len(output) + 128


@quick
@given(st.dictionaries(st.text(), VALUES))
def test_any_arguments_come_back_the_same(args):
    stored(Called("write_file", args | {"content": "\0" * 600}))


@settings(quick, max_examples=30)
@given(st.text(), st.binary(min_size=1), st.sampled_from([1, 65_536, 200_001]))
def test_a_raw_file_is_sealed_as_any_payload_is(text, piece, times):
    content = piece * times
    write = Called("write_file", {"path": text, "raw": content})
    for data in write, Answered("", 0, len(content), notice=text, raw=content):
        assert raw_file(data) is content
        assert_sealed_as_any_payload(data)


@quick
@given(st.binary(min_size=1) | st.text(min_size=1).map(str.encode))
def test_a_large_output_is_sealed_as_any_payload_is(output):
    text = output.decode(errors="replace")
    data = Answered(text, 0, len(output), raw=None if text.encode() == output else output)
    assert_sealed_as_any_payload(data)
    assert seal_bulk(data, len(text)) is None


@pytest.mark.parametrize(("text", "is_kept"), [('say "é"\n', True), ("\0", False)])
def test_an_outputs_json_is_kept_for_the_reply_unless_escapes_swell_it(text, is_kept):
    bulk = seal_bulk(Answered(text * 100), 0)
    bulk.digest()
    assert bulk.output_json == (msgspec.Raw(msgspec.json.encode(text * 100)) if is_kept else None)


def test_a_blob_stays_compact_through_a_backup_and_its_damage_is_noticed(tmp_path):
    data = Answered("\0" * 9000)
    payload, digest = seal(data)
    old, new = Blobs(Folder(tmp_path / "old")), Blobs(Folder(tmp_path / "new"))
    old.put(kept := compact(payload, data), digest)
    new.load(old.dump())
    assert b"".join(new.stream(digest)) == payload
    assert (new.get(digest), new.storage.get(digest)) == (payload, kept)
    (tmp_path / "new" / digest).write_bytes(kept[:-1])
    with pytest.raises(UnavailableError, match="damaged"):
        new.get(digest)


def test_the_stored_form_keeps_its_meaning():
    """Hashes on record depend on this spelling, whichever version of msgspec writes it."""
    kept = b'\xc1\x93\xa1s\x83\xa6output\xa0\xa3raw\xc4\x09\0\b\n\x1f"\\/\x7f\xff\xa1n\xcb'
    kept += b"\x43\x41\xc3\x79\x37\xe0\x80\x00\xc3"
    assert expand(kept) == (
        b'{"salt":"s","data":{"output":"\\u0000\\b\\n\\u001f\\"\\\\/\x7f\xef\xbf\xbd",'
        b'"raw":"AAgKHyJcL3//","n":1e16}}'
    )
