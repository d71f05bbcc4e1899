"""Charges each request to its sender: a token's holder, or else the public as one."""

import contextlib
from collections.abc import AsyncIterator
from typing import cast

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from bashpar.api.callers import bearer_token
from bashpar.api.connections import PUBLIC, Connection
from bashpar.errors import BashparError, BusyError, TooLargeError
from bashpar.fair_share import FairShare, on_behalf_of
from bashpar.league.accounts import Accounts
from bashpar.service import Service
from bashpar.serving.bodies import problem_response
from bashpar.serving.protocol import connection_of
from bashpar.serving.shares import SMALL_BYTES, CountedLoans, Loans

MAX_PARAMETERS = 100
_MAX_WAITING = 256
_LARGE_REPLY_BYTES = 4 * SMALL_BYTES


@contextlib.asynccontextmanager
async def turn_at(share: FairShare, what: str) -> AsyncIterator[None]:
    """Wait for a turn. The queue has a limit, since a request stays in it after a hang-up."""
    if share.waiting() >= _MAX_WAITING:
        raise BusyError(f"too many {what} are being asked for; try again in a moment")
    async with share.turn():
        yield


class Admission:
    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._downloads = FairShare(32, each=2)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service: Service = self._app.state.service
        connection = cast(Connection, connection_of(scope))
        connection.owner = sender = await _sender(service.accounts, scope)
        share = service.shares.of(sender)
        try:
            if scope["query_string"].count(b"&") >= MAX_PARAMETERS:
                raise TooLargeError(f"the limit for an address is {MAX_PARAMETERS} parameters")
            # A limit on the public's requests would let anyone shut everyone else out.
            loans = Loans(share) if sender == PUBLIC else CountedLoans(share)
            with on_behalf_of(sender), loans:
                async with contextlib.AsyncExitStack() as turns:
                    reply = _Reply(scope, receive, send, loans, self._downloads, turns)
                    await self._app(scope, receive, reply.send)
                    await connection.drained()
        except BashparError as error:
            await problem_response(error)(scope, receive, send)


async def _sender(accounts: Accounts, scope: Scope) -> str:
    try:
        token = bearer_token(Headers(scope=scope).get("authorization"))
        return (await accounts.authenticate(token)).name
    except BashparError:
        return PUBLIC


class _Reply:
    """Counts a reply against its reader's share, or refuses it if that is full of unread ones."""

    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        loans: Loans,
        downloads: FairShare,
        turns: contextlib.AsyncExitStack,
    ) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._loans, self._downloads, self._turns = loans, downloads, turns
        self._refused = self._downloading = False

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            try:
                await self._admit(Headers(raw=message.get("headers", [])).get("content-length"))
            except BusyError as error:
                self._refused = True
                await problem_response(error)(self._scope, self._receive, self._send)
        elif self._downloading:
            # Holding each piece until the next is made charges the entrant for making it.
            await self._loans.take(self._loans.share.replies, len(message.get("body", b"")))
        if not self._refused:
            await self._send(message)

    async def _admit(self, length: str | None) -> None:
        loans, replies = self._loans, self._loans.share.replies
        # Any other request has had its effect by now, so it can't be told to come again.
        only_reads = self._scope["method"] == "GET" and not loans.size(replies)
        if length is None:
            if only_reads:
                await self._turns.enter_async_context(turn_at(self._downloads, "downloads"))
                self._downloading = True
        elif (size := int(length)) > _LARGE_REPLY_BYTES:
            if only_reads and not loans.try_take(replies, size):
                raise BusyError("too many large replies are still unread; try again in a moment")
            loans.resize(replies, max(size, loans.size(replies)))
