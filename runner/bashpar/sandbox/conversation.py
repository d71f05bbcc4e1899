"""The messages between a manager and a wrapper: each arrives once, over any number of streams.

Both ends count what they receive, say so in each head as `got`, and keep what they have sent until
it is confirmed. When a stream breaks, the manager attaches another and both send the rest again.
"""

from __future__ import annotations

import functools
import secrets
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bashpar.content import shipped
from bashpar.sandbox import frames, masking, time_slices
from bashpar.sandbox.backend import Stream

if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head, Pieces

HELLO = "hello"


class ReplacedError(Exception):
    """A later manager has greeted the wrapper."""


@functools.cache
def _wrapper_program() -> str:
    folder = shipped() / "sandbox-images/wrapper"
    sources = {f"wrapper/{path.name}": path.read_text() for path in folder.glob("*.py")}
    for path in Path(frames.__file__), Path(masking.__file__), Path(time_slices.__file__):
        sources[f"bashpar/sandbox/{path.name}"] = path.read_text()
    return f"{sources['wrapper/importer.py']}\ninstall({sources!r})\nfrom wrapper.main import main"


class Conversation:
    def __init__(self, epoch: int, on_message: Callable[[Head, bytes], None]) -> None:
        self.greeted = False
        self.resumable = False
        """The wrapper counts messages. One that an earlier release started doesn't."""
        self.owes_count = False
        """A message has come since we last told the wrapper how many had."""
        self._epoch, self._on_message = epoch, on_message
        self._stream: Stream | None = None
        self._ready = False
        """The stream is there, and the wrapper has answered over it."""
        self._marker = self._before_marker = b""
        self._decoder, self._unmasked = frames.Decoder(), frames.Decoder()
        self._key: str | None = None
        self._got = self._sent = 0
        self._unconfirmed: deque[Pieces] = deque()

    def greet(self, stream: Stream, *, boot: bool, masked: bool, abandon_s: float) -> None:
        """Open the conversation. The reply has the id HELLO."""
        marker = secrets.token_hex(16)
        self._key = secrets.token_hex(32) if masked else None
        hello = {"op": "hello", "id": HELLO, "epoch": self._epoch, "marker": marker}
        hello |= {"abandon_s": abandon_s, "mask": self._key}
        self._switch_to(stream, frames.marker_frame(marker))
        if boot:
            program = f"{_wrapper_program()}\nmain({hello!r})".encode()
            stream.write(b"%d\n%b" % (len(program), program))
        else:
            stream.write(b"".join([frames.RESYNC, *frames.encode(hello)]))

    def resume(self, stream: Stream) -> None:
        """Carry on over a new stream."""
        token = secrets.token_hex(16)
        self._switch_to(stream, b"".join(frames.encode({"resuming": token})))
        request = {"op": "resume", "epoch": self._epoch, "token": token, "got": self._got}
        stream.write(b"".join([frames.RESYNC, *frames.encode(request)]))

    def hang_up(self) -> None:
        stream, self._stream, self._ready = self._stream, None, False
        if stream:
            stream.close()

    def close(self) -> None:
        self.hang_up()
        self.resumable = False
        self._unconfirmed.clear()

    def send(self, head: Head, body: bytes = b"") -> None:
        head["epoch"], head["got"], head["n"] = self._epoch, self._got, self._sent
        encoded = frames.encode(head, body)
        self._sent += 1
        self.owes_count = False
        if self.resumable:
            self._unconfirmed.append(encoded)
        if self._ready and self._stream:
            for piece in encoded:
                self._stream.write(piece)

    def receive(self, data: bytes | memoryview) -> None:
        """Raise ReplacedError; or for nonsense, FrameError, KeyError or TypeError."""
        if self._marker:
            # What comes before the marker was meant for an earlier stream.
            seen, found, data = (self._before_marker + data).partition(self._marker)
            if not found:
                self._before_marker = seen[-len(self._marker) :]
                return
            self._marker = b""
        for head, body in self._decoder.feed(data):
            if "got" in head:
                self._take(head, body)
            elif "masked" in head:
                plain = masking.mask(self._key or "", head["masked"], body)
                for message in self._unmasked.feed(plain):
                    self._take(*message)
            elif "marker" in head or head.get("resumed", 0) > self._epoch:
                raise ReplacedError
            elif "resumed" in head:
                self._send_again(head["from"])
            elif "resuming" not in head:
                self._take(head, body)

    def _switch_to(self, stream: Stream, marker: bytes) -> None:
        self._stream, self._marker, self._before_marker = stream, marker, b""
        self._decoder, self._unmasked = frames.Decoder(), frames.Decoder()

    def _take(self, head: Head, body: bytes) -> None:
        if not self.greeted:
            self.greeted = self._ready = True
            self.resumable = "got" in head
        self._got += 1
        self.owes_count = True
        if self.resumable:
            self._confirm(head["got"])
        self._on_message(head, body)

    def _confirm(self, count: int) -> None:
        while self._unconfirmed and len(self._unconfirmed) > self._sent - count:
            self._unconfirmed.popleft()

    def _send_again(self, confirmed: int) -> None:
        # The wrapper also answers a manager that we replaced, if that one tries to resume.
        if self._stream and not self._ready:
            self._ready = True
            self._confirm(confirmed)
            for encoded in self._unconfirmed:
                self._stream.write(b"".join(encoded))
