"""Playing a run with a token, whichever manager owns it. HTTP and MCP both come through here."""

import asyncio
from typing import TypeVar
from urllib.parse import urlencode

import httpx2
import msgspec
from starlette.responses import Response

from bashpar.errors import UnavailableError, error_for
from bashpar.runs.manager import ElsewhereError
from bashpar.runs.raw_files import (
    RECEIPT_HEADER,
    content_response,
    file_response,
    read_call,
    succeeded,
    write_call,
)
from bashpar.service import Service
from bashpar.serving.shares import SMALL_BYTES, Share, current_loans
from bashpar.store.tables.core import ManagerRow
from bashpar.wire import CallReply, CallRequest, RunView

T = TypeVar("T")

_COPIES = 3
"""Of a forwarded reply: as it came, decoded, and as it goes out."""


class RunRouter:
    def __init__(self, service: Service) -> None:
        self._core, self._runs = service.core, service.runs
        self._peers: httpx2.AsyncClient | None = None

    async def share_of(self, token: str) -> Share:
        return self._core.shares.of((await self._core.accounts.authenticate(token)).name)

    async def view(self, token: str, run_id: str) -> RunView:
        try:
            return await self._runs.view(await self._core.accounts.authenticate(token), run_id)
        except ElsewhereError as error:
            return await self._forward(error, token, run_id, None, RunView)

    async def call(
        self, token: str, run_id: str, request: CallRequest, key: str | None = None
    ) -> CallReply:
        viewer = await self._core.accounts.authenticate(token)
        try:
            return await self._runs.call(viewer, run_id, request, key)
        except ElsewhereError as error:
            return await self._forward(error, token, f"{run_id}/calls", request, CallReply, key)

    async def put_file(
        self, token: str, run_id: str, path: str, content: bytes, key: str | None
    ) -> CallReply:
        viewer = await self._core.accounts.authenticate(token)
        try:
            return succeeded(await self._runs.call(viewer, run_id, write_call(path, content), key))
        except ElsewhereError as error:
            answer = await self._ask_owner(error, token, "PUT", _files(run_id, path), content, key)
            return msgspec.json.decode(answer.content, type=CallReply)

    async def get_file(self, token: str, run_id: str, path: str, key: str | None) -> Response:
        viewer = await self._core.accounts.authenticate(token)
        try:
            return content_response(await self._runs.call(viewer, run_id, read_call(path), key))
        except ElsewhereError as error:
            answer = await self._ask_owner(error, token, "GET", _files(run_id, path), None, key)
            return file_response(answer.content, answer.headers[RECEIPT_HEADER])

    async def give_up(self, token: str, run_id: str, reason: str) -> RunView:
        viewer = await self._core.accounts.authenticate(token)
        try:
            return await self._runs.give_up(viewer, run_id, reason)
        except ElsewhereError as error:
            body = {"reason": reason}
            return await self._forward(error, token, f"{run_id}/give-up", body, RunView)

    async def aclose(self) -> None:
        if self._peers:
            await self._peers.aclose()

    async def _forward(
        self,
        elsewhere: ElsewhereError,
        token: str,
        path: str,
        body: object,
        shape: type[T],
        key: str | None = None,
    ) -> T:
        method, content = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        response = await self._ask_owner(elsewhere, token, method, path, content, key)
        return msgspec.json.decode(response.content, type=shape)

    async def _ask_owner(
        self,
        elsewhere: ElsewhereError,
        token: str,
        method: str,
        path: str,
        content: bytes | None,
        key: str | None,
    ) -> httpx2.Response:
        url = await asyncio.to_thread(self._url_of, elsewhere.manager)
        if url is None:
            raise elsewhere
        self._peers = self._peers or httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=3),
            limits=httpx2.Limits(max_connections=None),
            trust_env=False,
        )
        headers = {"authorization": f"Bearer {token}"} | ({"idempotency-key": key} if key else {})
        try:
            async with self._peers.stream(
                method,
                f"{url}/v1/runs/{path}",
                content=content,
                headers=httpx2.Headers(headers, encoding="latin-1"),
            ) as response:
                size = int(response.headers.get("content-length", 0))
                if size > SMALL_BYTES and (loans := current_loans()):
                    await loans.take(loans.share.replies, _COPIES * size)
                await response.aread()
        except httpx2.TransportError:
            raise UnavailableError("the run's manager doesn't answer; try again") from None
        if response.is_error:
            raise error_for(response.status_code, response.content)
        return response

    def _url_of(self, manager: str) -> str | None:
        with self._core.database.read() as session:
            owner, me = (session.get(ManagerRow, each) for each in (manager, self._core.manager_id))
        # A manager that was killed leaves its address to us, and we must not forward to ourselves.
        return owner.url if owner and me and owner.url != me.url else None


def _files(run_id: str, path: str) -> str:
    return f"{run_id}/files?{urlencode({'path': path})}"
