"""The event loop, and the link to the manager on stdin and stdout."""

from __future__ import annotations

import fcntl
import os
import select
import sys
import time
from collections import deque

from bashpar.sandbox import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from bashpar.sandbox.frames import Head, Pieces

READ, WRITE = select.EPOLLIN, select.EPOLLOUT
READ_BYTES = 1 << 16
"""What a pipe holds. For a larger read, malloc would map and unmap memory each time."""
WIDE_PIPE_BYTES = 1 << 20
_BATCH_S = 0.0004
"""An engine moves a few pages at a time. A nap this long spares us a waking for each, and ends
before the engine can have filled or emptied a wide pipe."""


def widen(pipe: int, wide: bool = True) -> bool:
    """Let a pipe hold much, or as little as before. Return whether the kernel agreed.

    Idle pipes stay narrow, since it limits the total for each user, across containers.
    """
    try:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, WIDE_PIPE_BYTES if wide else READ_BYTES)
    except OSError:
        return False
    return True


class Loop:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._handlers: dict[int, Callable[[], None]] = {}

    def watch(self, fd: int, events: int, handler: Callable[[], None]) -> None:
        """Call the handler whenever the descriptor may be ready. It must expect false alarms."""
        if fd in self._handlers:
            self._epoll.modify(fd, events)
        else:
            self._epoll.register(fd, events)
        self._handlers[fd] = handler

    def forget(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._epoll.unregister(fd)

    def close(self, fd: int) -> None:
        self.forget(fd)
        os.close(fd)

    def turn(self, timeout_s: float) -> None:
        for fd, _ in self._epoll.poll(max(timeout_s, 0)):
            if handler := self._handlers.get(fd):
                try:  # noqa: SIM105  (contextlib is slow to import)
                    handler()
                except BlockingIOError:
                    pass


class Outbox:
    """Writes to a descriptor without ever blocking the loop."""

    def __init__(self, loop: Loop, fd: int, on_empty: Callable[[], None] | None = None) -> None:
        os.set_blocking(fd, False)
        self._loop, self._fd, self._on_empty = loop, fd, on_empty
        self._pending: deque[bytes | memoryview] = deque()
        self._wide = False

    def write(self, chunks: Pieces) -> None:
        if self._wide != (is_large := len(chunks) > 1) and widen(self._fd, is_large):
            self._wide = is_large
        self._pending.extend(chunks)
        self._flush()

    def _flush(self) -> None:
        try:
            while self._pending:
                chunk = self._pending[0]
                written = os.write(self._fd, chunk)
                if written < len(chunk):
                    self._pending[0] = memoryview(chunk)[written:]
                else:
                    self._pending.popleft()
        except BlockingIOError:
            self._loop.watch(self._fd, WRITE, self._flush)
            if self._wide:
                time.sleep(_BATCH_S)
            return
        except ConnectionError:
            self._pending.clear()
        self._loop.forget(self._fd)
        if self._on_empty:
            self._on_empty()


class Link:
    """Carries messages to and from whichever manager said hello last.

    A reply to a request marked `keep` is held until it is acknowledged, so a manager that takes
    over can send the request again without it running twice. Every message is held until the
    manager has counted it, so the same manager can resume over a new stream.
    """

    def __init__(self, loop: Loop, on_request: Callable[[Head, bytes], None]) -> None:
        self.heard_at = time.monotonic()
        self._on_request = on_request
        self._outbox = Outbox(loop, 1)
        self._write: Callable[[Pieces], None] = self._outbox.write
        self._decoder = frames.Decoder(skip_broken=True)
        self._epoch = self._got = self._sent = self._masked = 0
        self._key = ""
        self._in_large_message = False
        self._unconfirmed: deque[Pieces] = deque()
        self._kept: dict[str, tuple[Head, bytes] | None] = {}
        self._staged = b""
        """A body that came ahead of its request. Nothing is done with it until that comes."""
        os.set_blocking(0, False)
        loop.watch(0, READ, self._read)

    def greet(self, hello: Head) -> None:
        self._epoch, self._got, self._sent = hello["epoch"], 0, 0
        self._unconfirmed.clear()
        self._staged = b""
        self._key = hello["mask"]
        self._write = self._write_masked if self._key else self._outbox.write
        if self._key:
            # A traceback could quote a room. The descriptor stays open, or the attach would end.
            sys.stderr = None
        self._outbox.write([frames.marker_frame(hello["marker"])])
        self.reply(hello["id"], {"stages": True})

    def send(self, head: Head, body: bytes = b"") -> None:
        head["got"] = self._got
        encoded = frames.encode(head, body)
        self._sent += 1
        self._unconfirmed.append(encoded)
        self._write(encoded)

    def reply(self, request_id: str, head: Head, body: bytes = b"") -> None:
        head = {"id": request_id, **head}
        if request_id in self._kept:
            self._kept[request_id] = head, body
        self.send(head, body)

    def _write_masked(self, encoded: Pieces) -> None:
        from bashpar.sandbox.masking import mask

        for piece in encoded:
            self._masked += 1
            body = mask(self._key, self._masked, bytes(piece))
            self._outbox.write(frames.encode({"masked": self._masked}, body))

    def _read(self) -> None:
        data = os.read(0, WIDE_PIPE_BYTES if self._in_large_message else READ_BYTES)
        if not data:
            sys.exit()
        messages = self._decoder.feed(data)
        if self._in_large_message == bool(messages):
            self._in_large_message = not messages
            widen(0, not messages)
        elif not messages:
            time.sleep(_BATCH_S)
        for head, body in messages:
            if head["op"] == "resume":
                self._resume(head)
            elif head["epoch"] >= self._epoch and self._is_next(head):
                self._take(head, body)

    def _is_next(self, head: Head) -> bool:
        """Count a message, unless it is a straggler from a stream that broke."""
        if head["op"] == "hello":
            return True
        if head["n"] != self._got:
            return False
        self._got += 1
        self._confirm(head["got"])
        return True

    def _take(self, head: Head, body: bytes) -> None:
        self.heard_at = time.monotonic()
        for request_id in head.get("ack", ()):
            self._kept.pop(request_id, None)
        if head["op"] == "stage":
            self._staged = body
            return
        if "staged" in head:
            body, self._staged = self._staged, b""
        if head.get("keep"):
            if head["id"] in self._kept:
                if kept := self._kept[head["id"]]:
                    self.send(*kept)
                return
            self._kept[head["id"]] = None
        self._on_request(head, body)

    def _confirm(self, count: int) -> None:
        while self._unconfirmed and len(self._unconfirmed) > self._sent - count:
            self._unconfirmed.popleft()

    def _resume(self, request: Head) -> None:
        self._outbox.write(frames.encode({"resuming": request["token"]}))
        self._outbox.write(frames.encode({"resumed": self._epoch, "from": self._got}))
        if request["epoch"] == self._epoch:
            self.heard_at = time.monotonic()
            self._confirm(request["got"])
            for encoded in self._unconfirmed:
                self._write(encoded)
