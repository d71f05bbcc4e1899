"""Playing one run: the one handler of each request, whichever transport brought it."""

import errno
import os
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from starlette.responses import Response

from bashpar.errors import ConflictError, InvalidError, NotFoundError, TooLargeError
from bashpar.runs.calls import Calls, LongReply, RawReply
from bashpar.runs.manager import give_up
from bashpar.runs.views import view_of
from bashpar.sandbox.sandbox import FILE_BYTES
from bashpar.serving.bodies import parse_call
from bashpar.wire import CallReply, CallRequest, RunView, Tool

RECEIPT_HEADER = "bashpar-receipt"

_TEXT_BYTES = 1 << 20
"""Larger text is recorded as base64 too, since JSON spends six bytes on a control character."""
_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True)
class GiveUp:
    reason: str


class Seat(ABC):
    """One run, as the one who plays it reaches it: by a token, a client, or its own container."""

    @abstractmethod
    async def tools(self) -> list[Tool]:
        """Return the tools of all its rooms."""

    @abstractmethod
    async def view(self) -> RunView: ...

    @abstractmethod
    async def call(self, request: CallRequest, key: str | None) -> CallReply: ...

    @abstractmethod
    async def give_up(self, reason: str) -> RunView: ...

    async def transfer(self, request: CallRequest, key: str | None) -> CallReply:
        """Make a call that holds raw bytes, which can't be forwarded as JSON."""
        return await self.call(request, key)

    async def call_json(self, body: bytes, key: str | None) -> bytes:
        """Answer the body of a request for a tool call with the body of its reply."""
        reply = await self.call(parse_call(body), key)
        return reply.encode() if isinstance(reply, LongReply) else _encode(reply)

    async def put_file(self, path: str, content: bytes, key: str | None) -> bytes:
        """Write raw bytes as a call of `write_file`, and return the body of its reply."""
        args: dict[str, object] = {"path": path, "raw": content}
        if len(content) <= _TEXT_BYTES:
            with suppress(UnicodeDecodeError):
                args = {"path": path, "content": content.decode()}
        return _encode(_succeeded(await self.transfer(CallRequest("write_file", args), key)))

    async def get_file(self, path: str, key: str | None) -> Response:
        """Read raw bytes as a call of `read_file`."""
        request = CallRequest("read_file", {"path": path, "raw": True})
        reply = _succeeded(await self.transfer(request, key))
        content = reply.raw if isinstance(reply, RawReply) else reply.output.encode()
        return file_response(content, f"{reply.seq} {reply.head}")


class LiveSeat(Seat):
    """For a hosted agent, which needs no token for its own run."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    async def tools(self) -> list[Tool]:
        return list(self._calls.run.course.tools or self._calls.run.game.room().tools)

    async def view(self) -> RunView:
        return await view_of(self._calls.run)

    async def call(self, request: CallRequest, key: str | None) -> CallReply:
        return await self._calls.call(request.tool, request.args, key)

    async def give_up(self, reason: str) -> RunView:
        return await give_up(self._calls.run, reason)


def file_response(content: bytes, receipt: str) -> Response:
    headers = {RECEIPT_HEADER: receipt, "cache-control": "no-store"}
    return Response(content, headers=headers, media_type="application/octet-stream")


def _succeeded(reply: CallReply) -> CallReply:
    """Raise a failure as an error, so that no client takes its message for a file's content."""
    if reply.exit_code is None:
        raise ConflictError(reply.notice or "the call didn't finish")
    if reply.exit_code:
        reason = reply.output.strip()
        is_missing = reason.endswith(os.strerror(errno.ENOENT))
        raise NotFoundError(reason) if is_missing else InvalidError(reason)
    if reply.truncated:
        raise TooLargeError(f"the file has {reply.size} bytes; the limit is {FILE_BYTES >> 20} MB")
    return reply
