"""Opening and playing runs."""

from typing import Annotated

from fastapi import Depends, Header, Request, Response
from pydantic import TypeAdapter

from bashpar.actions import runs
from bashpar.api.callers import Anyone, ServiceDep, Token
from bashpar.api.downloads import LinesResponse, in_chunks
from bashpar.api.routing import RAW_BYTES, Routes, body_limit, replying, upload_of
from bashpar.rules.ledger import Entry
from bashpar.runs.seats import GiveUp, Seat
from bashpar.sandbox.sandbox import FILE_BYTES
from bashpar.serving.bodies import CALL_BYTES, json_response
from bashpar.wire import CallReply, CallRequest, RunView

router = Routes("runs", "/v1/runs")

_CALL_BODY = {
    "required": True,
    "content": {"application/json": {"schema": TypeAdapter(CallRequest).json_schema()}},
}


async def _seat(run_id: str, token: Token, request: Request) -> Seat:
    seat: Seat = request.app.state.run_router.seat(token, run_id)
    return seat


SeatDep = Annotated[Seat, Depends(_seat)]
_Key = Annotated[str | None, Header()]


@router.get("/{run_id}")
async def get_run(seat: SeatDep) -> RunView:
    """The run's status and score, and the room that it is in."""
    return await seat.view()


@router.post(
    "/{run_id}/calls",
    response_model=CallReply,
    openapi_extra=body_limit(CALL_BYTES) | {"requestBody": _CALL_BODY},
)
async def call_tool(request: Request, seat: SeatDep, idempotency_key: _Key = None) -> Response:
    """Call one of the room's tools. Sent again with the same key, it is the same call."""
    return json_response(await seat.call_json(await request.body(), idempotency_key))


@router.put("/{run_id}/files", response_model=CallReply, openapi_extra=upload_of(FILE_BYTES))
async def put_file(
    request: Request, seat: SeatDep, path: str = "", idempotency_key: _Key = None
) -> Response:
    """Write the body's bytes to a file in the room, as a call of `write_file`."""
    return json_response(await seat.put_file(path, await request.body(), idempotency_key))


@router.get("/{run_id}/files", **replying(RAW_BYTES))
async def get_file(seat: SeatDep, path: str = "", idempotency_key: _Key = None) -> Response:
    """A file's bytes, as a call of `read_file`. The header `Bashpar-Receipt` holds `SEQ HEAD`."""
    return await seat.get_file(path, idempotency_key)


@router.post("/{run_id}/give-up")
async def give_up(request: GiveUp, seat: SeatDep) -> RunView:
    """End the run. It is scored as it stands."""
    return await seat.give_up(request.reason)


@router.get("/{run_id}/ledger", **replying(LinesResponse.media_type))
def get_ledger(run_id: str, viewer: Anyone, service: ServiceDep) -> LinesResponse:
    """The ledger so far, as JSON Lines."""
    service.run_queries.visible(viewer, "ledger", run_id)
    return LinesResponse(in_chunks(map(Entry.line, service.ledgers.entries(run_id))))


router.expose("POST", "", runs.open_run)
router.expose("DELETE", "/{run_id}", runs.delete_run, status_code=204)
