"""Bounded, strict reading of requests, for every route."""

from collections.abc import Callable, Coroutine
from typing import Any

import msgspec
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive

from bashpar.api.callers import identify
from bashpar.errors import InvalidError, TooLargeError

BODY_BYTES = 1 << 20
CALL_BYTES = 16 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000
_JSON = b"application/json"


def body_limit(limit_bytes: int) -> dict[str, Any]:
    """Return the `openapi_extra` that lets a route take more than BODY_BYTES, with a token."""
    return {"x-max-body-bytes": limit_bytes}


async def read_body(receive: Receive, declared: str | bytes | None, limit_bytes: int) -> bytes:
    """Refuse a body past the limit as soon as its header, or its size so far, shows it."""
    chunks, size, more = [], 0, True
    declared_size = int(declared or 0)
    while more:
        if max(size, declared_size) > limit_bytes:
            break
        message = await receive()
        if message["type"] != "http.request":
            raise InvalidError("the request was cut off")
        chunks.append(message.get("body", b""))
        size, more = size + len(chunks[-1]), message.get("more_body", False)
    if max(size, declared_size) > limit_bytes:
        raise TooLargeError(f"the limit for this request's body is {limit_bytes >> 20} MB")
    return b"".join(chunks)


def parse_json(body: bytes, *, allow_nul: bool = False) -> Any:
    """Refuse what the ledger or a database couldn't hold: NaN, lone surrogates, deep nesting."""
    try:
        value = msgspec.json.decode(body)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise InvalidError(f"the body isn't JSON in UTF-8: {error}") from None
    check_json(value, allow_nul=allow_nul)
    return value


def check_json(value: object, *, allow_nul: bool) -> None:
    level, count = [value], 0
    for _ in range(MAX_DEPTH + 1):
        inner: list[object] = []
        for each in level:
            if isinstance(each, dict):
                inner += each
                inner += each.values()
            elif isinstance(each, list):
                inner += each
            elif not allow_nul and isinstance(each, str) and "\0" in each:
                raise InvalidError("text can't hold a NUL character")
        if not inner:
            return
        level, count = inner, count + len(inner)
        if count > MAX_VALUES:
            raise TooLargeError(f"the limit for one request is {MAX_VALUES} JSON values")
    raise _too_deep()


def _too_deep() -> InvalidError:
    return InvalidError(f"the limit for nesting in JSON is {MAX_DEPTH} levels")


class BoundedRoute(APIRoute):
    """Every router uses this class: `APIRouter(route_class=BoundedRoute)`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        limit_bytes = (self.openapi_extra or {}).get("x-max-body-bytes", BODY_BYTES)
        media_type = getattr(self.body_field and self.body_field.field_info, "media_type", None)

        async def bounded(request: Request) -> Response:
            scope = request.scope
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise InvalidError("an address can't hold a NUL character")
            if limit_bytes > BODY_BYTES:
                await identify(request)
            body = await read_body(
                request.receive, request.headers.get("content-length"), limit_bytes
            )
            if body and media_type == _JSON.decode():
                # `curl -d` calls its JSON a form.
                others = [each for each in scope["headers"] if each[0] != b"content-type"]
                request = Request({**scope, "headers": [*others, (b"content-type", _JSON)]})
                request._json = parse_json(body)
            request._body = body
            return await handle(request)

        return bounded
