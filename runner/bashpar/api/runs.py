"""Opening and playing runs."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter

from bashpar.api.bodies import BoundedRoute, body_limit
from bashpar.api.callers import Anyone, Competitor, ServiceDep, Token
from bashpar.api.downloads import in_chunks
from bashpar.api.run_router import RunRouter
from bashpar.rules.ledger import Entry
from bashpar.sandbox.sandbox import FILE_BYTES
from bashpar.serving.bodies import CALL_BYTES, parse_call
from bashpar.wire import CallReply, CallRequest, OpenRequest, RunView

router = APIRouter(prefix="/v1/runs", tags=["runs"], route_class=BoundedRoute)

_BYTES: dict[str, Any] = {"content": {"application/octet-stream": {}}}
_CALL_BODY = {
    "required": True,
    "content": {"application/json": {"schema": TypeAdapter(CallRequest).json_schema()}},
}


async def _run_router(request: Request) -> RunRouter:
    run_router: RunRouter = request.app.state.run_router
    return run_router


RunRouterDep = Annotated[RunRouter, Depends(_run_router)]


@dataclass(frozen=True)
class GiveUp:
    reason: str


@router.post("")
async def open_run(request: OpenRequest, viewer: Competitor, service: ServiceDep) -> RunView:
    """Open a run and its first room. A ranked run is on record from this moment."""
    return await service.runs.open_for(viewer, request)


@router.get("/{run_id}")
async def get_run(run_id: str, token: Token, run_router: RunRouterDep) -> RunView:
    """The run's status and score, and the room that it is in."""
    return await run_router.view(token, run_id)


@router.post(
    "/{run_id}/calls",
    response_model=CallReply,
    openapi_extra=body_limit(CALL_BYTES) | {"requestBody": _CALL_BODY},
)
async def call_tool(
    run_id: str,
    request: Request,
    token: Token,
    run_router: RunRouterDep,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Response:
    """Call one of the room's tools. Sent again with the same key, it is the same call."""
    reply = await run_router.call(token, run_id, parse_call(await request.body()), idempotency_key)
    return Response(msgspec.json.encode(reply), media_type="application/json")


@router.put(
    "/{run_id}/files",
    response_model=CallReply,
    openapi_extra=body_limit(FILE_BYTES) | {"requestBody": _BYTES},
)
async def put_file(
    run_id: str,
    request: Request,
    token: Token,
    run_router: RunRouterDep,
    path: str = "",
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Response:
    """Write the body's bytes to a file in the room, as a call of `write_file`."""
    reply = await run_router.put_file(token, run_id, path, await request.body(), idempotency_key)
    return Response(msgspec.json.encode(reply), media_type="application/json")


@router.get("/{run_id}/files", response_class=Response, responses={200: _BYTES})
async def get_file(
    run_id: str,
    token: Token,
    run_router: RunRouterDep,
    path: str = "",
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Response:
    """A file's bytes, as a call of `read_file`. The header `Bashpar-Receipt` holds `SEQ HEAD`."""
    return await run_router.get_file(token, run_id, path, idempotency_key)


@router.post("/{run_id}/give-up")
async def give_up(run_id: str, request: GiveUp, token: Token, run_router: RunRouterDep) -> RunView:
    """End the run. It is scored as it stands."""
    return await run_router.give_up(token, run_id, request.reason)


@router.get("/{run_id}/ledger", response_class=StreamingResponse)
def get_ledger(run_id: str, viewer: Anyone, service: ServiceDep) -> StreamingResponse:
    """The ledger so far, as JSON Lines."""
    service.core.runs.visible(viewer, "ledger", run_id)
    lines = map(Entry.line, service.core.ledgers.entries(run_id))
    return StreamingResponse(in_chunks(lines), media_type="application/jsonl")
