"""The manager's end of the link to one wrapper: requests, replies, and who is at fault."""

from __future__ import annotations

import asyncio
import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bashpar.sandbox import frames
from bashpar.sandbox.backend import (
    Backend,
    FalseStartError,
    Fate,
    SandboxUnavailableError,
    SandboxWreckedError,
    Spec,
)
from bashpar.sandbox.conversation import HELLO, Conversation, ReplacedError

if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head

logger = logging.getLogger(__name__)

PING_S = 5.0
SILENT_PINGS = 6
"""A wrapper that misses this many pings in a row is wrecked."""
ABANDON_S = 3600.0
"""A wrapper that hears nothing for this long exits."""
ENGINE_PATIENCE_S = 120.0
"""An engine that stays out of reach for this long is lost."""
_SUSPECT_STREAM_PINGS = SILENT_PINGS // 2
"""A stream can die without closing, so another is tried before the wrapper is blamed."""
_SETTLE_S = 0.5
_LARGE_BYTES = 1 << 18
_CONFIRM_S = 0.05
"""By then a large reply has reached its caller, whose next request may have confirmed it."""
_STDERR_BYTES = 1000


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
        self._conversation = Conversation(epoch, self._on_message)
        self._ear: _Ear | None = None
        self._stderr = b""
        self._waiting: dict[str, asyncio.Future[tuple[Head, bytes]]] = {}
        self._numbers = itertools.count()
        self._acks: list[str] = []
        self._can_stage = False
        """A wrapper that an earlier release started can't."""
        self._staged: bytes | None = None
        self._silent_pings = 0
        self._reattached = 0
        """How many streams have been attached since the wrapper was last heard."""
        self._booting = False
        self._watchdog: asyncio.TimerHandle | None = None
        self._inquest: asyncio.Task[None] | None = None

    async def start(self, spec: Spec) -> None:
        self._booting = True
        ear = self._ear = _Ear(self)
        stream = await self._backend.start(self.name, spec, ear)
        masked = self._backend.logs_output
        self._conversation.greet(stream, boot=True, masked=masked, abandon_s=ABANDON_S)
        try:
            await self._greeting()
        except (SandboxWreckedError, SandboxUnavailableError) as error:
            cause = self._stderr.decode(errors="replace").strip() or error
            raise FalseStartError(f"the sandbox didn't start: {cause}") from None
        self._booting = False

    async def attach(self) -> None:
        """Raise SandboxWreckedError if the wrapper was ruined while no manager was there."""
        self._investigate(silent=False)
        await self._greeting()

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
        if body is self._staged:
            head["staged"], body, self._staged = True, b"", None
        self._waiting[request_id] = self._loop.create_future()
        try:
            self.send(head, body)
            return await self._waiting[request_id]
        finally:
            del self._waiting[request_id]

    @contextmanager
    def staging(self, body: bytes) -> Iterator[None]:
        """Send a large body ahead of the request that the block may make with it.

        Until then it lies in the wrapper's memory, where the room can't see it. The wrapper holds
        one at a time, so any other travels with its request.
        """
        if self._can_stage and self._staged is None and len(body) > _LARGE_BYTES:
            self._staged = body
            self.send({"op": "stage"}, body)
        try:
            yield
        finally:
            if self._staged is body:
                self._staged = None
                self.send({"op": "stage"})

    def acknowledge(self, key: int) -> None:
        """Let the wrapper forget a reply that is now in the ledger."""
        self._acks.append(str(key))

    def send(self, head: Head, body: bytes = b"") -> None:
        if self._acks:
            head["ack"], self._acks = self._acks, []
        self._conversation.send(head, body)

    def close(self) -> None:
        """Let go of the container, leaving it running."""
        self.on_failure = lambda _: None
        self._fail(SandboxClosedError("the sandbox is closed"))

    def data_received(self, data: bytes | memoryview) -> None:
        self._silent_pings = self._reattached = 0
        try:
            self._conversation.receive(data)
        except ReplacedError:
            self.replaced = True
            self.close()
        except (frames.FrameError, KeyError, TypeError) as error:
            logger.warning("%s sent nonsense: %r", self.name, error)
            self._fail(SandboxWreckedError("the wrapper sent nonsense"))

    def stderr_received(self, data: bytes | memoryview) -> None:
        self._stderr = (self._stderr + data)[-_STDERR_BYTES:]

    def connection_lost(self) -> None:
        self._hang_up()
        self._investigate(silent=False)

    def _on_message(self, head: Head, body: bytes) -> None:
        if "stream" in head:
            self.on_stream_message(head, body)
        elif (reply := self._waiting.get(head["id"])) and not reply.done():
            reply.set_result((head, body))
            if len(body) > _LARGE_BYTES:
                self._loop.call_later(_CONFIRM_S, self._confirm)

    def _confirm(self) -> None:
        """The wrapper holds a reply, in the room's memory, until it hears from us."""
        if self._conversation.owes_count:
            self.send({"op": "ping", "id": "ping"})

    async def _greeting(self) -> None:
        if self.failure:
            raise self.failure
        reply = self._waiting[HELLO] = self._loop.create_future()
        self._watchdog = self._loop.call_later(PING_S, self._ping)
        try:
            head, _ = await reply
        except asyncio.CancelledError:
            self.close()
            raise
        self._can_stage = "stages" in head

    def _ping(self) -> None:
        self._watchdog = self._loop.call_later(PING_S, self._ping)
        if self._inquest:
            return
        self._silent_pings += 1
        if self._silent_pings > SILENT_PINGS:
            self._investigate(silent=True)
        elif self._silent_pings == _SUSPECT_STREAM_PINGS and self._can_reattach():
            self.connection_lost()
        elif self._conversation.greeted:
            self.send({"op": "ping", "id": "ping"})

    def _can_reattach(self) -> bool:
        conversation = self._conversation
        in_step = conversation.resumable or not conversation.greeted
        return self._backend.outlives_manager and in_step and not self._booting

    def _investigate(self, *, silent: bool) -> None:
        if not self.failure and not self._inquest:
            self._inquest = self._loop.create_task(self._find_fault(silent))

    async def _find_fault(self, silent: bool) -> None:
        """The entrant can end or stall the wrapper, but can't remove its container or engine."""
        give_up_at = self._loop.time() + ENGINE_PATIENCE_S
        if self._reattached:
            # The last stream closed with nothing said, so this may be a loop.
            await asyncio.sleep(_SETTLE_S)
        while True:
            try:
                verdict = await self._judge(silent)
                break
            except SandboxUnavailableError as error:
                if self._loop.time() > give_up_at:
                    verdict = error
                    break
            await asyncio.sleep(_SETTLE_S)
        self._inquest = None
        if verdict:
            logger.info("%s: %s; it last said %r", self.name, verdict, self._stderr)
            self._fail(verdict)
        elif self._ear is None:
            self._investigate(silent=False)

    async def _judge(self, silent: bool) -> Exception | None:
        """Return what the link fails with, or None if it carries on. Raise if it can't be told."""
        fate = await self._settled_fate()
        if fate == "exited":
            return SandboxWreckedError("the wrapper died")
        if fate == "gone" and self._conversation.greeted:
            return SandboxUnavailableError("the engine lost the container")
        if fate == "gone":
            return SandboxUnavailableError("the container was lost while its manager was away")
        if silent and self._ear:
            stalled = self._silent_pings > SILENT_PINGS
            return SandboxWreckedError("the wrapper stopped answering") if stalled else None
        if self._booting:
            return FalseStartError("its stream closed")
        if self._reattached * _SETTLE_S > ENGINE_PATIENCE_S:
            return SandboxUnavailableError("the engine closes the container's stream")
        if not self._can_reattach():
            # A container's end shows in its stream before it shows in its state.
            raise SandboxUnavailableError("the engine lost the container")
        await self._reattach()
        return None

    async def _settled_fate(self) -> Fate:
        if (fate := await self._backend.fate(self.name)) != "exited":
            return fate
        # A container that is being removed has exited, for a moment.
        await asyncio.sleep(_SETTLE_S)
        return await self._backend.fate(self.name)

    async def _reattach(self) -> None:
        ear = self._ear = _Ear(self)
        # What arrives before we have spoken is sent again, or was meant for an earlier manager.
        ear.data_received = _ignore
        try:
            stream = await self._backend.attach(self.name, ear)
        except BaseException:
            self._hang_up()
            raise
        self._reattached += 1
        if self._ear is not ear:
            stream.close()
            return
        ear.data_received = self.data_received
        self._silent_pings = min(self._silent_pings, _SUSPECT_STREAM_PINGS)
        if self._conversation.greeted:
            self._conversation.resume(stream)
        else:
            masked = self._backend.logs_output
            self._conversation.greet(stream, boot=False, masked=masked, abandon_s=ABANDON_S)

    def _hang_up(self) -> None:
        if self._ear:
            self._ear.deafen()
            self._ear = None
        self._conversation.hang_up()

    def _fail(self, error: Exception) -> None:
        if self.failure:
            return
        self.failure = error
        if self._watchdog:
            self._watchdog.cancel()
        if self._inquest:
            self._inquest.cancel()
        self._hang_up()
        self._conversation.close()
        self.on_failure(error)
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_exception(error)


class _Ear:
    """Receives one stream for a link, until the link has moved on from that stream."""

    def __init__(self, link: Link) -> None:
        self.data_received: Callable[..., None] = link.data_received
        self.stderr_received: Callable[..., None] = link.stderr_received
        self.connection_lost: Callable[..., None] = link.connection_lost

    def deafen(self) -> None:
        self.data_received = self.stderr_received = self.connection_lost = _ignore


def _ignore(*_: object) -> None:
    pass


class SandboxClosedError(Exception):
    """We closed the sandbox while a request was in flight."""
