"""Answers short tool calls as a plain ASGI app, ahead of FastAPI and its cost for each request."""

import logging
import re
from typing import cast

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from bashpar.api.callers import bearer_token
from bashpar.api.connections import Connection
from bashpar.api.problems import OUR_FAULT
from bashpar.api.run_router import RunRouter
from bashpar.errors import BashparError, InternalError
from bashpar.serving.bodies import idempotency_key, problem_response, read_body
from bashpar.serving.protocol import connection_of
from bashpar.serving.shares import SMALL_BYTES, CountedLoans

logger = logging.getLogger(__name__)

_CALLS_PATH = re.compile("/v1/runs/([0-9a-f]+)/calls")
_JSON = b"content-type", b"application/json"


class ShortCalls:
    """Any other call takes the route `call_tool`, which reaches the same handler."""

    def __init__(self, app: FastAPI, others: ASGIApp) -> None:
        self._state, self._others = app.state, others

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = scope["method"] == "POST" and _CALLS_PATH.fullmatch(scope["path"])
        headers = dict(scope["headers"])
        if not (found and 0 < int(headers.get(b"content-length", 0)) <= SMALL_BYTES):
            return await self._others(scope, receive, send)
        router: RunRouter = self._state.run_router
        connection = cast(Connection, connection_of(scope))
        try:
            token = bearer_token(headers.get(b"authorization", b"").decode("latin-1"))
            share = await router.share_of(token)
            connection.owner = share.name
            with CountedLoans(share):
                body = await read_body(receive, None, SMALL_BYTES)
                body = await router.seat(token, found[1]).call_json(body, idempotency_key(headers))
                about = [_JSON, (b"content-length", b"%d" % len(body))]
                await send({"type": "http.response.start", "status": 200, "headers": about})
                await send({"type": "http.response.body", "body": body})
                await connection.drained()
        except BashparError as error:
            await problem_response(error)(scope, receive, send)
        except Exception:
            logger.exception("a call of run %s failed", found[1])
            await problem_response(InternalError(OUR_FAULT))(scope, receive, send)
