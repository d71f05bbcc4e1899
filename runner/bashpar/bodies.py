"""Bodies over ASGI: bounded, strict reading of requests, and the shapes of replies."""

from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import JSONResponse
from starlette.types import Receive, Send

from bashpar.errors import BashparError, InvalidError, TooLargeError, UnauthorizedError
from bashpar.wire import CallRequest

BODY_BYTES = 1 << 20
CALL_BYTES = 16 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000
_encode = msgspec.json.Encoder().encode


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


def parse_json(body: bytes, *, allow_nul: bool = False, what: str = "the body") -> Any:
    """Refuse what the ledger or a database couldn't hold: NaN, lone surrogates, deep nesting."""
    containers = body.count(b"{") + body.count(b"[")
    # Three bytes can decode to a hundred, so the values are counted before they are made.
    if containers + body.count(b",") > MAX_VALUES and _least_values(body) > MAX_VALUES:
        raise _too_many()
    try:
        value = msgspec.json.decode(body)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise InvalidError(f"{what} isn't JSON in UTF-8: {error}") from None
    # A usual call is too short, and has too few brackets, to pass a limit.
    if not (allow_nul and len(body) < MAX_VALUES and containers <= MAX_DEPTH):
        check_json(value, allow_nul=allow_nul)
    return value


def _least_values(body: bytes) -> int:
    """Count without decoding: the result is never more than the true count, nor much less."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if (strings := unescaped.count(b'"') // 2) > MAX_VALUES:
        return strings
    bare = b"".join(unescaped.split(b'"')[::2])
    return max(bare.count(b","), bare.count(b"{") + bare.count(b"[") - 1)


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
            raise _too_many()
    raise _too_deep()


def _too_many() -> TooLargeError:
    return TooLargeError(f"the limit for one request is {MAX_VALUES} JSON values")


def _too_deep() -> InvalidError:
    return InvalidError(f"the limit for nesting in JSON is {MAX_DEPTH} levels")


def parse_call(body: bytes) -> CallRequest:
    try:
        return msgspec.convert(parse_json(body, allow_nul=True), CallRequest)
    except msgspec.ValidationError as error:
        raise InvalidError(f"a call is {{tool, args}}: {str(error)[:200]}") from None


def idempotency_key(headers: Mapping[bytes, bytes]) -> str | None:
    key = headers.get(b"idempotency-key")
    return None if key is None else key.decode("latin-1")


async def send_json(send: Send, value: object) -> None:
    body = _encode(value)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def problem_response(error: BashparError) -> JSONResponse:
    headers = {}
    if retry_after_s := getattr(error, "retry_after_s", None):
        headers["Retry-After"] = str(retry_after_s)
    if isinstance(error, UnauthorizedError):
        headers["WWW-Authenticate"] = "Bearer"
    detail = str(error).encode(errors="replace").decode()
    return JSONResponse({"code": error.code, "detail": detail}, error.status, headers)
