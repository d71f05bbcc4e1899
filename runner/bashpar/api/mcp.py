"""MCP for the holder of a token: one run's tools, or tools that open runs as well."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from fastapi import FastAPI, Request
from starlette.types import Receive, Scope, Send

from bashpar.actions import runs
from bashpar.api.callers import bearer_token
from bashpar.api.routing import Routes
from bashpar.api.run_router import RunRouter
from bashpar.errors import NotFoundError
from bashpar.mcp.http import McpEndpoint
from bashpar.mcp.tools import EntrantTools, RunTools, Toolbox
from bashpar.rules.access import Viewer, require_power
from bashpar.runs.seats import Seat
from bashpar.service import Service
from bashpar.wire import OpenRequest, RunView

router = Routes("mcp", "")


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with aclosing(McpEndpoint()) as app.state.mcp:
        yield


@dataclass(frozen=True)
class _Caller:
    service: Service
    run_router: RunRouter
    token: str
    viewer: Viewer

    async def open_run(self, request: OpenRequest) -> RunView:
        return await runs.open_run(self.service, self.viewer, request)

    def seat(self, run_id: str) -> Seat:
        return self.run_router.seat(self.token, run_id)

    async def require_run(self, run_id: str) -> None:
        """Refuse a wrong address when the client connects, rather than at each call."""
        calls = self.service.runs.live.get(run_id)
        if calls and calls.run.row.entrant == self.viewer.name and not calls.run.row.agent:
            return
        if not run_id.isalnum():
            raise NotFoundError(f"there is no run {run_id[:60]!r}")
        await asyncio.to_thread(self.service.run_queries.visible, self.viewer, "room", run_id)


class _Mcp:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        state, token = request.app.state, bearer_token(request.headers.get("authorization"))
        viewer = await state.service.accounts.authenticate(token)
        require_power(viewer, "compete")
        caller = _Caller(state.service, state.run_router, token, viewer)
        toolbox: Toolbox = EntrantTools(caller)
        if run_id := request.path_params.get("run_id"):
            await caller.require_run(run_id)
            toolbox = RunTools(caller.seat(run_id))
        await state.mcp.serve(toolbox, scope, receive, send)


for _path in "/mcp", "/v1/runs/{run_id}/mcp":
    router.add_route(_path, _Mcp(), methods=["POST"], include_in_schema=False)  # type: ignore[arg-type]
