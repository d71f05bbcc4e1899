"""Playing a run with a token, whichever manager owns it. HTTP and MCP both come through here."""

import asyncio
from urllib.parse import urlencode

import httpx2
import msgspec
from starlette.responses import Response

from bashpar.errors import BashparError, UnavailableError, error_for
from bashpar.runs.manager import ElsewhereError
from bashpar.runs.seats import RECEIPT_HEADER, GiveUp, Seat, file_response
from bashpar.service import Service
from bashpar.serving.shares import SMALL_BYTES, Share, current_loans
from bashpar.store.tables.core import ManagerRow
from bashpar.wire import CallReply, CallRequest, RunView, Tool

_COPIES = 3
"""A forwarded reply is in memory three times: as it came, decoded, and as it goes out."""


class RunRouter:
    def __init__(self, service: Service) -> None:
        self.accounts, self.seasons, self.runs = service.accounts, service.seasons, service.runs
        self._shares, self._database = service.shares, service.database
        self._manager_id = service.manager_id
        self._peers: httpx2.AsyncClient | None = None

    def seat(self, token: str, run_id: str) -> Seat:
        return _TokenSeat(self, token, run_id)

    async def share_of(self, token: str) -> Share:
        return self._shares.of((await self.accounts.authenticate(token)).name)

    async def aclose(self) -> None:
        if self._peers:
            await self._peers.aclose()

    async def ask_owner(
        self,
        manager: str,
        absent: BashparError,
        token: str,
        method: str,
        path: str,
        content: bytes | None,
        key: str | None,
    ) -> httpx2.Response:
        url = await asyncio.to_thread(self._url_of, manager)
        if url is None:
            raise absent
        self._peers = self._peers or httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=3),
            limits=httpx2.Limits(max_connections=None),
            trust_env=False,
        )
        headers = {"authorization": f"Bearer {token}"} | ({"idempotency-key": key} if key else {})
        try:
            async with self._peers.stream(
                method,
                f"{url}{path}",
                content=content,
                headers=httpx2.Headers(headers, encoding="latin-1"),
            ) as response:
                size = int(response.headers.get("content-length", 0))
                if size > SMALL_BYTES and (loans := current_loans()):
                    await loans.take(loans.share.replies, _COPIES * size)
                await response.aread()
        except httpx2.TransportError:
            raise UnavailableError("the manager in charge doesn't answer; try again") from None
        if response.is_error:
            raise error_for(response.status_code, response.content)
        return response

    def _url_of(self, manager: str) -> str | None:
        owner, me = (self._database.get(ManagerRow, each) for each in (manager, self._manager_id))
        # A manager that was killed leaves its address to us, and we must not forward to ourselves.
        return owner.url if owner and me and owner.url != me.url else None


class _TokenSeat(Seat):
    """It checks the token for each request, and forwards those for another manager's run."""

    def __init__(self, router: RunRouter, token: str, run_id: str) -> None:
        self._router, self._token, self._run_id = router, token, run_id

    async def tools(self) -> list[Tool]:
        # The run may be over or with another manager, so the season's pins are asked, not its game.
        view = await self.view()
        season = await asyncio.to_thread(self._router.seasons.get, view.season)
        return list(season.courses[view.course].tools or (view.room.tools if view.room else []))

    async def view(self) -> RunView:
        viewer = await self._router.accounts.authenticate(self._token)
        try:
            return await self._router.runs.view(viewer, self._run_id)
        except ElsewhereError as error:
            answer = await self._forward(error, "GET", "")
            return msgspec.json.decode(answer.content, type=RunView)

    async def call(self, request: CallRequest, key: str | None) -> CallReply:
        viewer = await self._router.accounts.authenticate(self._token)
        try:
            return await self._router.runs.call(viewer, self._run_id, request, key)
        except ElsewhereError as error:
            answer = await self._forward(error, "POST", "/calls", msgspec.json.encode(request), key)
            return msgspec.json.decode(answer.content, type=CallReply)

    async def transfer(self, request: CallRequest, key: str | None) -> CallReply:
        viewer = await self._router.accounts.authenticate(self._token)
        return await self._router.runs.call(viewer, self._run_id, request, key)

    async def put_file(self, path: str, content: bytes, key: str | None) -> bytes:
        try:
            return await super().put_file(path, content, key)
        except ElsewhereError as error:
            return (await self._forward(error, "PUT", _files(path), content, key)).content

    async def get_file(self, path: str, key: str | None) -> Response:
        try:
            return await super().get_file(path, key)
        except ElsewhereError as error:
            answer = await self._forward(error, "GET", _files(path), None, key)
            return file_response(answer.content, answer.headers[RECEIPT_HEADER])

    async def give_up(self, reason: str) -> RunView:
        viewer = await self._router.accounts.authenticate(self._token)
        try:
            return await self._router.runs.give_up(viewer, self._run_id, reason)
        except ElsewhereError as error:
            body = msgspec.json.encode(GiveUp(reason))
            answer = await self._forward(error, "POST", "/give-up", body)
            return msgspec.json.decode(answer.content, type=RunView)

    async def _forward(
        self,
        error: ElsewhereError,
        method: str,
        path: str,
        content: bytes | None = None,
        key: str | None = None,
    ) -> httpx2.Response:
        path = f"/v1/runs/{self._run_id}{path}"
        return await self._router.ask_owner(
            error.manager, error, self._token, method, path, content, key
        )


def _files(path: str) -> str:
    return f"/files?{urlencode({'path': path})}"
