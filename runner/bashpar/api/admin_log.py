"""Logs each request of an admin's that may change something."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request
from fastapi.exceptions import RequestValidationError

from bashpar.errors import BashparError
from bashpar.league import admin_log
from bashpar.store.database import Database

_LOGGED_BODY_BYTES = 16 << 10
_SECRET_NAME = re.compile("password|secret|login|token$|key$")


@asynccontextmanager
async def logged(request: Request, database: Database, admin: str) -> AsyncIterator[None]:
    """Name the action after its route, with the request's parameters as its details."""
    if request.method == "GET":
        yield
        return
    action = request.scope["route"].name.replace("_", " ")
    details = json.dumps(await _parameters(request), ensure_ascii=False)
    row = await asyncio.to_thread(admin_log.record, database, admin, action, details)
    try:
        yield
    except (BashparError, RequestValidationError) as error:
        reason = error if isinstance(error, BashparError) else "the request is malformed"
        await asyncio.to_thread(admin_log.conclude, database, row, f"refused: {reason}")
        raise
    await asyncio.to_thread(admin_log.conclude, database, row, "accepted")


async def _parameters(request: Request) -> dict[str, object]:
    given = {**request.path_params, **request.query_params}
    # A route without a declared body reads an upload for itself.
    if request.scope["route"].body_field and 0 < len(await request.body()) <= _LOGGED_BODY_BYTES:
        body = json.loads(await request.body())
        given |= body if isinstance(body, dict) else {"body": body}
    return {name: "…" if _SECRET_NAME.search(name) else value for name, value in given.items()}
