"""The route class that bounds and checks every request."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel

from bashpar.api.admission import turn_at
from bashpar.api.callers import identify
from bashpar.api.connections import PUBLIC
from bashpar.errors import BashparError, InvalidError, TooLargeError
from bashpar.fair_share import current_entrant
from bashpar.serving.bodies import BODY_BYTES, parse_json, read_body, refuse_unknown_fields
from bashpar.serving.shares import SMALL_BYTES

_JSON = b"application/json"


def body_limit(limit_bytes: int) -> dict[str, Any]:
    """Return the `openapi_extra` that lets a route take more than BODY_BYTES, with a token."""
    return {"x-max-body-bytes": limit_bytes}


class BoundedRoute(APIRoute):
    """Every router uses this class: `APIRouter(route_class=BoundedRoute)`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        limit_bytes = (self.openapi_extra or {}).get("x-max-body-bytes", BODY_BYTES)
        media_type = getattr(self.body_field and self.body_field.field_info, "media_type", None)
        known = _fields_of(self.body_field and self.body_field.field_info.annotation)
        blocks = not inspect.iscoroutinefunction(self.endpoint)
        if media_type not in (None, _JSON.decode()):
            # Forms are parsed in Python, a byte at a time.
            limit_bytes = SMALL_BYTES

        async def check_fields(request: Request, known: set[str]) -> None:
            try:
                refuse_unknown_fields(request._json, known)
            except InvalidError:
                # Given a body that fits no shape, FastAPI runs the dependency that logs an admin's
                # attempt, as for any other mistake, and stops short of the route.
                request._json = []
                with contextlib.suppress(RequestValidationError, BashparError):
                    await handle(request)
                raise

        async def bounded(request: Request) -> Response:
            scope = request.scope
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise InvalidError("an address can't hold a NUL character")
            if limit_bytes > BODY_BYTES:
                await identify(request)
            body = await _read(request, limit_bytes)
            if body and media_type == _JSON.decode():
                # `curl -d` calls its JSON a form.
                others = [each for each in scope["headers"] if each[0] != b"content-type"]
                request = Request({**scope, "headers": [*others, (b"content-type", _JSON)]})
                request._body, request._json = body, parse_json(body)
                if known is not None:
                    await check_fields(request, known)
            request._body = body
            if not blocks:
                return await handle(request)
            async with turn_at(request.app.state.threads, "queries"):
                return await handle(request)

        return bounded


async def _read(request: Request, limit_bytes: int) -> bytes:
    declared = request.headers.get("content-length")
    if current_entrant() != PUBLIC:
        return await read_body(request.receive, declared, limit_bytes)
    try:
        return await read_body(request.receive, declared, SMALL_BYTES)
    except TooLargeError as error:
        raise TooLargeError(f"without a valid token, {error}") from None


def _fields_of(shape: object) -> set[str] | None:
    if dataclasses.is_dataclass(shape):
        return {field.name for field in dataclasses.fields(shape)}
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        return {field.alias or name for name, field in shape.model_fields.items()}
    return None
