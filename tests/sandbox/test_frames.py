"""The wire format, and a manager that trusts nothing that comes over it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.sandbox import frames
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.link import Link

quick = settings(derandomize=True, max_examples=60, deadline=None)
heads = st.dictionaries(st.text(max_size=5), st.integers() | st.text(max_size=20), max_size=3)
bodies = st.builds(bytes.__mul__, st.binary(max_size=8), st.sampled_from([1, 40_000]))


def wire(head, body=b""):
    return b"".join(frames.encode(head, body))


@quick
@given(st.lists(st.tuples(heads, bodies), max_size=3), st.integers(1, 40))
def test_messages_survive_any_cutting_of_the_stream(messages, pieces):
    stream, decoder = b"".join(wire(*message) for message in messages), frames.Decoder()
    step = len(stream) // pieces + 1
    chunks = (stream[start : start + step] for start in range(0, len(stream), step))
    assert [message for chunk in chunks for message in decoder.feed(chunk)] == messages


def test_a_head_may_be_longer_than_a_frame():
    head, body = {"nodes": "x" * 600_000}, b"\n" * 9
    assert frames.Decoder().feed(wire(head, body) + wire(head)) == [(head, body), (head, b"")]


@quick
@given(heads, bodies, st.floats(0, 1, exclude_max=True) | st.floats(0, 0.0001))
def test_after_a_resync_only_the_next_message_is_seen(head, body, share):
    torn = wire(head, body)
    stream = torn[: int(len(torn) * share)] + frames.RESYNC + wire({"next": 1})
    assert frames.Decoder(skip_broken=True).feed(stream) == [({"next": 1}, b"")]


@pytest.mark.parametrize(
    "junk",
    [
        b"not a frame",
        b"\xb5\0\xff\xff\xff\xff",
        b"\xb5\0\0\0\0\x03[]\n\xff",
        wire({"no": "id"}),
        wire({"id": []}),
        b"\xb5\0\0\1\0\1" + b"[" * 65536 + b"\n\xff",
    ],
    ids=["text", "huge", "list", "no id", "odd id", "deep"],
)
async def test_nonsense_from_a_wrapper_wrecks_its_own_run_only(junk):
    link = Link(backend=None, name="any")
    link.data_received(junk)
    assert isinstance(link.failure, SandboxWreckedError)


def test_a_head_with_more_after_its_object_is_refused():
    (frame,) = frames.encode({"id": "12"})
    assert frames.Decoder().feed(frame) == [({"id": "12"}, b"")]
    with pytest.raises(frames.FrameError, match="line of JSON"):
        frames.Decoder().feed(frame.replace(b'"12"}', b'"1"}x'))
