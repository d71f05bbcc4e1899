"""The route class that bounds and checks every request."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from bashpar.api.callers import identify
from bashpar.bodies import BODY_BYTES, parse_json, read_body
from bashpar.errors import InvalidError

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
