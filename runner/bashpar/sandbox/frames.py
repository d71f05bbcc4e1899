"""The wire format between manager and wrapper. The wrapper gets this very file.

A message is a line of JSON and a raw body, cut into frames: a start byte, a flag that more frames
follow, a length, the bytes and an end byte. A manager that takes over a container first sends
`RESYNC`. Its zeros finish any frame that the last manager left half written, which then lacks its
end byte and is dropped.
"""

from __future__ import annotations

import json
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Head = dict[str, Any]

MAX_MESSAGE_BYTES = 96 << 20
MAX_STREAMS = 64
STREAM_CHUNK_BYTES = 1 << 16

_FRAME_BYTES = 1 << 18
_PREFIX = struct.Struct(">B?I")
_START, _END = 0xB5, 0xFF
_encode_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

RESYNC = bytes(_PREFIX.size + _FRAME_BYTES + 1)


class FrameError(ValueError):
    pass


def pack(head: Head, *parts: bytes) -> bytes:
    return b"".join([_encode_json(head).encode(), b"\n", *parts])


def encode(head: Head, body: bytes = b"") -> list[bytes]:
    packed = pack(head, body)
    if len(packed) <= _FRAME_BYTES:
        return [_frame(packed, more=False)]
    message, frames = memoryview(packed), []
    for start in range(0, len(message), _FRAME_BYTES):
        chunk = message[start : start + _FRAME_BYTES]
        frames.append(_frame(chunk, more=start + _FRAME_BYTES < len(message)))
    return frames


def _frame(chunk: bytes | memoryview, *, more: bool) -> bytes:
    return b"".join([_PREFIX.pack(_START, more, len(chunk)), chunk, b"\xff"])


def marker_frame(marker: str) -> bytes:
    """What a new manager scans the output for. To an earlier one it is a notice to let go."""
    return b"".join(encode({"marker": marker}))


class Decoder:
    def __init__(self, *, skip_broken: bool = False) -> None:
        self._skip_broken = skip_broken
        self._buffer = bytearray()
        self._message = bytearray()

    def feed(self, data: bytes | memoryview) -> list[tuple[Head, bytes]]:
        """Return the messages that these bytes complete. Raise FrameError on a broken stream."""
        buffer, messages = self._buffer, []
        buffer += data
        while len(buffer) >= _PREFIX.size:
            start, more, size = _PREFIX.unpack_from(buffer)
            end = _PREFIX.size + size
            if start != _START or size > _FRAME_BYTES:
                self._drop(max(1, len(buffer) - len(buffer.lstrip(b"\0"))))
            elif len(buffer) <= end:
                break
            elif buffer[end] != _END or len(self._message) + size > MAX_MESSAGE_BYTES:
                self._drop(end + 1)
            else:
                self._message += memoryview(buffer)[_PREFIX.size : end]
                del buffer[: end + 1]
                if not more:
                    messages.append(self._take_message())
        return messages

    def _drop(self, size: int) -> None:
        if not self._skip_broken:
            raise FrameError("a frame is broken or too large")
        del self._buffer[:size]
        self._message.clear()

    def _take_message(self) -> tuple[Head, bytes]:
        message, self._message = self._message, bytearray()
        try:
            line_end = message.index(b"\n")
            head = json.loads(message[:line_end].decode())
        except (ValueError, RecursionError) as error:
            raise FrameError("a message doesn't start with a line of JSON") from error
        if not isinstance(head, dict):
            raise FrameError("a message doesn't start with a JSON object")
        return head, bytes(memoryview(message)[line_end + 1 :])
