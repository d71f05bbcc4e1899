"""The manager's end of the link to one wrapper: requests, replies, and who is at fault."""

from __future__ import annotations

import asyncio
import functools
import itertools
import logging
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bashpar.content import shipped
from bashpar.sandbox import frames
from bashpar.sandbox.backend import (
    Backend,
    FalseStartError,
    SandboxUnavailableError,
    SandboxWreckedError,
    Spec,
    Stream,
)

if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head

logger = logging.getLogger(__name__)

PING_S = 5.0
SILENT_PINGS = 6
"""A wrapper that misses this many pings in a row is wrecked."""
ABANDON_S = 3600.0
"""A wrapper that hears nothing for this long exits."""
_FATE_SETTLE_S = 0.5
_FATE_POLLS = 20
"""A cluster takes some seconds to report that a container has ended."""
_STDERR_BYTES = 1000


@functools.cache
def _wrapper_program() -> str:
    folder = shipped() / "sandbox-images/wrapper"
    sources = {f"wrapper/{path.name}": path.read_text() for path in folder.glob("*.py")}
    sources["bashpar/sandbox/frames.py"] = Path(frames.__file__).read_text()
    return f"{sources['wrapper/importer.py']}\ninstall({sources!r})\nfrom wrapper.main import main"


class Link:
    def __init__(self, backend: Backend, name: str, epoch: int = 0) -> None:
        self.name = name
        self.failure: Exception | None = None
        self.on_failure: Callable[[Exception], None] = lambda _: None
        """Called once if the sandbox breaks, and not if it is closed."""
        self.on_stream_message: Callable[[Head, bytes], None] = lambda *_: None
        self.replaced = False
        """A later manager has taken the container, so it is no longer ours to destroy."""
        self._backend, self._epoch = backend, epoch
        self._loop = asyncio.get_running_loop()
        self._stream: Stream | None = None
        self._decoder = frames.Decoder()
        self._marker = self._before_marker = self._stderr = b""
        self._waiting: dict[str, asyncio.Future[tuple[Head, bytes]]] = {}
        self._numbers = itertools.count()
        self._acks: list[str] = []
        self._silent_pings = 0
        self._watchdog: asyncio.TimerHandle | None = None
        self._inquest: asyncio.Task[None] | None = None

    async def start(self, spec: Spec) -> None:
        self._stream = await self._backend.start(self.name, spec, self)
        hello = self._hello()
        program = f"{_wrapper_program()}\nmain({hello!r})".encode()
        await self._greet(hello, b"%d\n%b" % (len(program), program))

    async def attach(self) -> None:
        if await self._backend.fate(self.name) != "running":
            raise SandboxUnavailableError("the container was lost while its manager was away")
        self._stream = await self._backend.attach(self.name, self)
        hello = self._hello()
        await self._greet(hello, frames.RESYNC + b"".join(frames.encode(hello)))

    async def request(
        self, head: Head, body: bytes = b"", *, key: int | None = None
    ) -> tuple[Head, bytes]:
        """Send a request. With a key it runs once, however many managers send it.

        Raises:
            SandboxWreckedError, SandboxUnavailableError, SandboxClosedError
        """
        if self.failure:
            raise self.failure
        if key is None:
            request_id = f"{self._epoch}.{next(self._numbers)}"
        else:
            request_id, head["keep"] = str(key), True
        head["id"] = request_id
        self._waiting[request_id] = self._loop.create_future()
        try:
            self.send(head, body)
            return await self._waiting[request_id]
        finally:
            del self._waiting[request_id]

    def acknowledge(self, key: int) -> None:
        """Let the wrapper forget a reply that is now in the ledger."""
        self._acks.append(str(key))

    def send(self, head: Head, body: bytes = b"") -> None:
        if self._stream is None:
            return
        head["epoch"] = self._epoch
        if self._acks:
            head["ack"], self._acks = self._acks, []
        for frame in frames.encode(head, body):
            self._stream.write(frame)

    def close(self) -> None:
        """Let go of the container, leaving it running."""
        self.on_failure = lambda _: None
        self._fail(SandboxClosedError("the sandbox is closed"))

    def data_received(self, data: bytes | memoryview) -> None:
        self._silent_pings = 0
        if self._marker:
            # What comes before the marker was meant for an earlier manager.
            seen, found, data = (self._before_marker + data).partition(self._marker)
            if not found:
                self._before_marker = seen[-len(self._marker) :]
                return
            self._marker = b""
        try:
            for head, body in self._decoder.feed(data):
                if "stream" in head:
                    self.on_stream_message(head, body)
                elif "marker" in head:
                    self.replaced = True
                    self.close()
                elif (reply := self._waiting.get(head["id"])) and not reply.done():
                    reply.set_result((head, body))
        except (frames.FrameError, KeyError, TypeError):
            self._fail(SandboxWreckedError("the wrapper sent nonsense"))

    def stderr_received(self, data: bytes | memoryview) -> None:
        self._stderr = (self._stderr + data)[-_STDERR_BYTES:]

    def connection_lost(self) -> None:
        self._stream = None
        self._investigate("the wrapper died", blame_if_running=False)

    def _hello(self) -> Head:
        marker = secrets.token_hex(16)
        self._marker = frames.marker_frame(marker)
        hello = {"op": "hello", "id": "hello", "epoch": self._epoch, "marker": marker}
        return hello | {"abandon_s": ABANDON_S}

    async def _greet(self, hello: Head, data: bytes) -> None:
        reply = self._waiting[hello["id"]] = self._loop.create_future()
        if self._stream:
            self._stream.write(data)
        self._watchdog = self._loop.call_later(PING_S, self._ping)
        try:
            if self.failure:
                raise self.failure
            await reply
        except SandboxWreckedError as error:
            cause = self._stderr.decode(errors="replace").strip() or error
            raise FalseStartError(f"the sandbox didn't start: {cause}") from None

    def _ping(self) -> None:
        self._silent_pings += 1
        if self._silent_pings > SILENT_PINGS:
            self._investigate("the wrapper stopped answering", blame_if_running=True)
            return
        # Until its hello, a starting container would take a ping for part of the wrapper.
        if not self._marker:
            self.send({"op": "ping", "id": "ping"})
        self._watchdog = self._loop.call_later(PING_S, self._ping)

    def _investigate(self, symptom: str, *, blame_if_running: bool) -> None:
        if not self.failure and not self._inquest:
            self._inquest = self._loop.create_task(self._find_fault(symptom, blame_if_running))

    async def _find_fault(self, symptom: str, blame_if_running: bool) -> None:
        """The entrant can end or stall the wrapper, but can't remove its container or engine."""
        try:
            await self._backend.fate(self.name)
            for _ in range(_FATE_POLLS):
                await asyncio.sleep(_FATE_SETTLE_S)
                fate = await self._backend.fate(self.name)
                if fate != "running" or blame_if_running:
                    break
        except SandboxUnavailableError as error:
            self._fail(error)
            return
        if fate == "exited" or (fate == "running" and blame_if_running):
            logger.info("%s: %s; it last said %r", self.name, symptom, self._stderr)
            self._fail(SandboxWreckedError(symptom))
        else:
            self._fail(SandboxUnavailableError("the engine lost the container"))

    def _fail(self, error: Exception) -> None:
        if self.failure:
            return
        self.failure = error
        if self._watchdog:
            self._watchdog.cancel()
        if self._inquest:
            self._inquest.cancel()
        if self._stream:
            self._stream.close()
            self._stream = None
        self.on_failure(error)
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_exception(error)


class SandboxClosedError(Exception):
    """We closed the sandbox while a request was in flight."""
