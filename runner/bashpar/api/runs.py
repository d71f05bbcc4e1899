"""Opening and playing runs."""

import re
from dataclasses import dataclass
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Header, Request
from fastapi.responses import StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from bashpar.api.bodies import BoundedRoute, body_limit
from bashpar.api.callers import Anyone, Competitor, ServiceDep, Token, bearer_token
from bashpar.api.desk import Desk
from bashpar.api.problems import problem_response
from bashpar.api.streams import in_chunks
from bashpar.bodies import CALL_BYTES, parse_json, read_body
from bashpar.errors import BashparError, InvalidError
from bashpar.wire import CallReply, CallRequest, OpenRequest, RunView

router = APIRouter(prefix="/v1/runs", tags=["runs"], route_class=BoundedRoute)

_CALLS_PATH = re.compile(r"/v1/runs/([0-9a-f]+)/calls")
_encode = msgspec.json.Encoder().encode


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


async def read_call(scope: Scope, receive: Receive) -> tuple[CallRequest, str | None]:
    """Return a request's call and its idempotency key."""
    headers = dict(scope["headers"])
    body = await read_body(receive, headers.get(b"content-length"), CALL_BYTES)
    try:
        request = msgspec.convert(parse_json(body, allow_nul=True), CallRequest)
    except msgspec.ValidationError as error:
        raise InvalidError(f"a call is {{tool, args}}: {str(error)[:200]}") from None
    key = headers.get(b"idempotency-key")
    return request, None if key is None else key.decode("latin-1")


async def send_json(send: Send, value: object) -> None:
    body = _encode(value)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


class CallShortcut:
    """Serves `call_tool` ahead of FastAPI, whose routing and validation would double its time."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = scope.get("method") == "POST" and _CALLS_PATH.fullmatch(scope["path"])
        if not found:
            await self._app(scope, receive, send)
            return
        state = scope["app"].state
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
