"""Opening and playing runs."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, Request
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from bashpar.api.bodies import BoundedRoute, body_limit
from bashpar.api.callers import Anyone, Competitor, ServiceDep, Token, bearer_token
from bashpar.api.desk import Desk
from bashpar.api.downloads import in_chunks
from bashpar.bodies import CALL_BYTES, problem_response, read_call, send_json
from bashpar.errors import BashparError
from bashpar.wire import CallReply, CallRequest, OpenRequest, RunView

router = APIRouter(prefix="/v1/runs", tags=["runs"], route_class=BoundedRoute)

_CALLS_PATH = re.compile(r"/v1/runs/([0-9a-f]+)/calls")


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


DeskDep = Annotated[Desk, Depends(_desk)]


@dataclass(frozen=True)
class GiveUp:
    reason: str


@router.post("")
async def open_run(request: OpenRequest, viewer: Competitor, service: ServiceDep) -> RunView:
    """Open a run and its first room. A ranked run is on record from this moment."""
    return await service.runs.open_for(viewer, request)


@router.get("/{run_id}")
async def get_run(run_id: str, token: Token, desk: DeskDep) -> RunView:
    """The run's status and score, and the room that it is in."""
    return await desk.view(token, run_id)


@router.post("/{run_id}/calls", openapi_extra=body_limit(CALL_BYTES))
async def call_tool(
    run_id: str,
    request: CallRequest,
    token: Token,
    desk: DeskDep,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> CallReply:
    """Call one of the room's tools. Sent again with the same key, it is the same call."""
    return await desk.call(token, run_id, request, idempotency_key)


@router.post("/{run_id}/give-up")
async def give_up(run_id: str, request: GiveUp, token: Token, desk: DeskDep) -> RunView:
    """End the run. It is scored as it stands."""
    return await desk.give_up(token, run_id, request.reason)


@router.get("/{run_id}/ledger", response_class=StreamingResponse)
def get_ledger(run_id: str, viewer: Anyone, service: ServiceDep) -> StreamingResponse:
    """The ledger so far, as JSON Lines."""
    service.core.runbook.visible(viewer, "ledger", run_id)
    lines = (entry.line() for entry in service.core.ledgers.entries(run_id))
    return StreamingResponse(in_chunks(lines), media_type="application/jsonl")


class CallShortcut:
    """Serves `call_tool` ahead of FastAPI, whose routing and validation would double its time."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = scope.get("method") == "POST" and _CALLS_PATH.fullmatch(scope["path"])
        if not found:
            await self._app(scope, receive, send)
            return
        state = self._app.state
        try:
            token = bearer_token(
                dict(scope["headers"]).get(b"authorization", b"").decode("latin-1")
            )
            await state.service.core.accounts.authenticate(token)
            reply = await state.desk.call(token, found[1], *await read_call(scope, receive))
        except BashparError as error:
            await problem_response(error)(scope, receive, send)
        else:
            await send_json(send, reply)
