"""The wire format between manager and wrapper. The wrapper gets this very file.

A message is a line of JSON and a raw body, cut into frames: a start byte, a flag that more frames
follow, a length, the bytes and an end byte. A manager that takes over a container first sends
`RESYNC`. Its zeros finish any frame that the last manager left half written, which then lacks its
end byte and is dropped.
"""

from __future__ import annotations

import io
import json
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Head = dict[str, Any]
    Pieces = list[bytes | memoryview]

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


def encode(head: Head, body: bytes = b"") -> Pieces:
    """Return the message's frames in pieces, which refer to a large body without copying it."""
    line = pack(head)
    if len(line) + len(body) <= _FRAME_BYTES:
        return [b"".join([_PREFIX.pack(_START, False, len(line) + len(body)), line, body, b"\xff"])]
    chunks = [
        part[start : start + _FRAME_BYTES]
        for part in (memoryview(line), memoryview(body))
        for start in range(0, len(part), _FRAME_BYTES)
    ]
    pieces: Pieces = []
    for count, chunk in enumerate(chunks, 1):
        prefix = _PREFIX.pack(_START, count < len(chunks), len(chunk))
        pieces += b"\xff" + prefix if pieces else prefix, chunk
    return [*pieces, b"\xff"]


def marker_frame(marker: str) -> bytes:
    """What a new manager scans the output for. To an earlier one it is a notice to let go."""
    return b"".join(encode({"marker": marker}))


class Decoder:
    def __init__(self, *, skip_broken: bool = False) -> None:
        self._skip_broken = skip_broken
        self._buffer = bytearray()
        self._line = bytearray()
        self._body: io.BytesIO | None = None
        """None until the line has ended. A BytesIO hands over its bytes without copying them."""
        self._size = 0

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
            elif buffer[end] != _END or self._size + size > MAX_MESSAGE_BYTES:
                self._drop(end + 1)
            else:
                self._take_frame(_PREFIX.size, end)
                if not more:
                    messages.append(self._take_message())
        return messages

    def _take_frame(self, start: int, end: int) -> None:
        buffer = self._buffer
        self._size += end - start
        if self._body is not None:
            self._body.write(memoryview(buffer)[start:end])
        elif (line_end := buffer.find(b"\n", start, end)) < 0:
            self._line += buffer[start:end]
        else:
            self._line += buffer[start:line_end]
            self._body = io.BytesIO()
            self._body.write(buffer[line_end + 1 : end])
        del buffer[: end + 1]

    def _drop(self, size: int) -> None:
        if not self._skip_broken:
            raise FrameError("a frame is broken or too large")
        del self._buffer[:size]
        self._line, self._body, self._size = bytearray(), None, 0

    def _take_message(self) -> tuple[Head, bytes]:
        line, body = self._line, self._body
        self._line, self._body, self._size = bytearray(), None, 0
        try:
            head = json.loads(line.decode())
        except (ValueError, RecursionError) as error:
            raise FrameError("a message doesn't start with a line of JSON") from error
        if body is None or not isinstance(head, dict):
            raise FrameError("a message doesn't start with a line that holds a JSON object")
        return head, body.getvalue()
