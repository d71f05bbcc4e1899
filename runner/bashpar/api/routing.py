"""The route class that bounds and checks every request, and routes made from actions."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Coroutine
from inspect import Parameter
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel

from bashpar.actions.action import Action, Upload
from bashpar.api.admission import turn_at
from bashpar.api.callers import SignedIn, identify, service_of
from bashpar.api.connections import PUBLIC
from bashpar.errors import BashparError, InvalidError, TooLargeError
from bashpar.fair_share import current_entrant
from bashpar.rules.access import Viewer
from bashpar.serving.bodies import BODY_BYTES, parse_json, read_body, refuse_unknown_fields
from bashpar.serving.shares import SMALL_BYTES

R = TypeVar("R")

RAW_BYTES = "application/octet-stream"
_JSON = b"application/json"
_LOGGED_BODY_BYTES = 16 << 10


def body_limit(limit_bytes: int) -> dict[str, Any]:
    """Return the `openapi_extra` that lets a route take more than BODY_BYTES, with a token."""
    return {"x-max-body-bytes": limit_bytes}


def replying(media_type: str) -> dict[str, Any]:
    """Return a route's options. With a class of this type, refusals would be listed as it too."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def upload_of(limit_bytes: int) -> dict[str, Any]:
    binary = {"schema": {"type": "string", "format": "binary"}}
    return body_limit(limit_bytes) | {"requestBody": {"content": {RAW_BYTES: binary}}}


class BoundedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        limit_bytes = (self.openapi_extra or {}).get("x-max-body-bytes", BODY_BYTES)
        media_type = getattr(self.body_field and self.body_field.field_info, "media_type", None)
        known = _fields_of(self.body_field and self.body_field.field_info.annotation)
        action: Action[Any] | None = getattr(self.endpoint, "action", None)
        blocks = action.blocks if action else not inspect.iscoroutinefunction(self.endpoint)
        if media_type not in (None, _JSON.decode()):
            # Forms are parsed in Python, a byte at a time, so a large one would stall the server.
            limit_bytes = SMALL_BYTES

        async def refuse(request: Request, reason: str) -> None:
            if action:
                caller = await service_of(request), await identify(request)
                await action.refuse(*caller, _as_sent(request), reason)

        async def bounded(request: Request) -> Response:
            scope = request.scope
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise InvalidError("an address can't hold a NUL character")
            if limit_bytes > BODY_BYTES:
                await identify(request)
            body = await _read(request, limit_bytes)
            if body and media_type == _JSON.decode():
                # `curl -d` labels its JSON as a form, so the declared type is replaced.
                others = [each for each in scope["headers"] if each[0] != b"content-type"]
                request = Request({**scope, "headers": [*others, (b"content-type", _JSON)]})
                request._body, request._json = body, parse_json(body)
                try:
                    if known is not None:
                        refuse_unknown_fields(request._json, known)
                except InvalidError as error:
                    with contextlib.suppress(BashparError):
                        await refuse(request, str(error))
                    raise
            request._body = body
            turn = turn_at(request.app.state.threads, "queries") if blocks else None
            try:
                async with turn or contextlib.nullcontext():
                    return await handle(request)
            except RequestValidationError:
                await refuse(request, "the request is malformed")
                raise

        return bounded


class Routes(APIRouter):
    """The routes of one area of the API."""

    def __init__(self, tag: str, prefix: str = "/v1") -> None:
        super().__init__(prefix=prefix, tags=[tag], route_class=BoundedRoute)

    def expose(
        self,
        method: str,
        path: str,
        action: Action[R],
        respond: Callable[[R], Response] | None = None,
        takes: int | None = None,
        **options: Any,
    ) -> None:
        """Add a route with an action's name, description and parameters.

        `respond` makes the reply from a result that isn't JSON, and `takes` is the most bytes of
        an upload. The options are FastAPI's.
        """

        async def endpoint(http: Request, viewer: Viewer, **arguments: Any) -> object:
            result = await action.perform(await service_of(http), viewer, arguments, _as_sent(http))
            return respond(result) if respond else result

        types = {"http": Request, "viewer": SignedIn}
        parameters = [Parameter(it, Parameter.KEYWORD_ONLY, annotation=types[it]) for it in types]
        for each in action.signature.parameters.values():
            annotation = _Body if each.annotation == Upload else each.annotation
            parameters.append(each.replace(kind=Parameter.KEYWORD_ONLY, annotation=annotation))
        returns = Response if respond else action.signature.return_annotation
        if takes:
            options["openapi_extra"] = upload_of(takes)
        if media_type := getattr(respond, "media_type", None):
            options |= replying(media_type)
        signature = inspect.Signature(parameters, return_annotation=returns)
        vars(endpoint).update(action=action, __signature__=signature)
        options |= {
            "name": action.function.__name__,
            "description": inspect.getdoc(action.function),
        }
        self.add_api_route(path, endpoint, methods=[method], **options)


async def _body(request: Request) -> bytes:
    return await request.body()


_Body = Annotated[bytes, Depends(_body)]


def _as_sent(request: Request) -> dict[str, object]:
    """Return the request's parameters for the admins' log, without the defaults that it left."""
    given = {**request.path_params, **request.query_params}
    if hasattr(request, "_json") and len(request._body) <= _LOGGED_BODY_BYTES:
        given |= request._json if isinstance(request._json, dict) else {"body": request._json}
    return given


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
