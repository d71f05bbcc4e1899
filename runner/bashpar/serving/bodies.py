"""Bodies over ASGI: bounded, strict reading of requests, and the shapes of replies."""

import contextlib
import io
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

import msgspec
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope

from bashpar.errors import BashparError, BusyError, InvalidError, TooLargeError, UnauthorizedError
from bashpar.serving.shares import SMALL_BYTES, current_loans
from bashpar.wire import CallRequest

BODY_BYTES = 1 << 20
CALL_BYTES = 16 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000
MAX_DIGITS = 500
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_FEW_VALUES = 256
_BYTES_A_VALUE = 100
_CALL_FIELDS = {field.name for field in fields(CallRequest)}


async def read_body(receive: Receive, declared: str | bytes | None, limit_bytes: int) -> bytes:
    """Refuse a body past the limit as soon as its header, or its size so far, shows it.

    A large one waits, unread, until its sender's share of memory has room for it.
    """
    body, size, more = io.BytesIO(), 0, True
    declared_size, loans, borrowed = int(declared or 0), current_loans(), False
    while more:
        if max(size, declared_size) > limit_bytes:
            break
        if loans and not borrowed and max(size, declared_size) > SMALL_BYTES:
            await loans.take(loans.share.bodies, declared_size or limit_bytes)
            borrowed = True
        message = await receive()
        if message["type"] != "http.request":
            raise InvalidError("the request was cut off")
        size += body.write(message.get("body", b""))
        more = message.get("more_body", False)
    if max(size, declared_size) > limit_bytes:
        limit = f"{limit_bytes >> 20} MB" if limit_bytes >> 20 else f"{limit_bytes >> 10} KB"
        raise TooLargeError(f"the limit for this request's body is {limit}")
    if loans and borrowed:
        loans.resize(loans.share.bodies, size)
    return body.getvalue()


async def read_request(scope: Scope, receive: Receive, limit_bytes: int) -> bytes:
    return await read_body(receive, dict(scope["headers"]).get(b"content-length"), limit_bytes)


def parse_json(body: bytes, *, allow_nul: bool = False, what: str = "the body") -> Any:
    """Refuse what the ledger or a database couldn't hold: NaN, lone surrogates, deep nesting."""
    small = len(body) <= SMALL_BYTES
    # Three bytes can decode to a hundred, so values are checked before they are made.
    may_have_too_many = len(body) > 2 * MAX_VALUES and _marks(body) > MAX_VALUES
    if may_have_too_many or (not small and _has_long_number(body)):
        _check_outside_strings(body)
    try:
        value = msgspec.json.decode(body)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise InvalidError(f"{what} isn't JSON in UTF-8: {error}") from None
    # A usual call is too short, and has too few brackets, to pass a limit.
    if not (allow_nul and small and _marks(body) <= MAX_DEPTH):
        _borrow_for(check_json(value, allow_nul=allow_nul))
    return value


def _marks(body: bytes) -> int:
    """Count brackets and commas. Every inner value, or its key, follows one of them."""
    return body.count(b"{") + body.count(b"[") + body.count(b",")


def _borrow_for(values: int) -> None:
    """Refuse rather than wait: the values are decoded already, so waiting would save nothing."""
    loans = current_loans() if values > _FEW_VALUES else None
    if loans and not loans.try_take(loans.share.values, values * _BYTES_A_VALUE):
        raise BusyError("your requests in flight hold too many JSON values; try again")


def _has_long_number(text: bytes) -> bool:
    """Long numbers are refused, since reading one takes time in the square of its digits."""
    # Such a number covers four of these samples in a row, which rules out most texts at once.
    if b"0000" not in text[:: MAX_DIGITS // 4].translate(_DIGITS_AS_ZEROS):
        return False
    return b"0" * (MAX_DIGITS + 1) in text.translate(_DIGITS_AS_ZEROS)


def _check_outside_strings(body: bytes) -> None:
    """Each count is never more than the true number of values, nor much less."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') // 2 > MAX_VALUES:
        raise _too_many()
    bare = b"".join(unescaped.split(b'"')[::2])
    if max(bare.count(b","), bare.count(b"{") + bare.count(b"[") - 1) > MAX_VALUES:
        raise _too_many()
    if _has_long_number(bare):
        raise InvalidError(f"the limit for a number is {MAX_DIGITS} digits")


def check_json(value: object, *, allow_nul: bool) -> int:
    """Return how many values it holds."""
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
            return count
        level, count = inner, count + len(inner)
        if count > MAX_VALUES:
            raise _too_many()
    raise _too_deep()


def _too_many() -> TooLargeError:
    return TooLargeError(f"the limit for one request is {MAX_VALUES} JSON values")


def _too_deep() -> InvalidError:
    return InvalidError(f"the limit for nesting in JSON is {MAX_DEPTH} levels")


def refuse_unknown_fields(value: object, known: Collection[str]) -> None:
    """A misspelt field would otherwise be a default, such as practice in place of ranked play."""
    for name in value if isinstance(value, dict) else ():
        if name not in known:
            fields = ", ".join(sorted(known))
            raise InvalidError(f"the body has an unknown field {name[:60]!r}; it takes {fields}")


class _File(msgspec.Struct, forbid_unknown_fields=True):
    path: str
    content: str


class _FileCall(msgspec.Struct, forbid_unknown_fields=True):
    tool: str
    args: _File


def parse_call(body: bytes) -> CallRequest:
    if len(body) > SMALL_BYTES:
        # The usual large call has a shape that can't pass a limit, which spares it the counting.
        with contextlib.suppress(ValueError):
            call = msgspec.json.decode(body, type=_FileCall)
            return CallRequest(call.tool, msgspec.structs.asdict(call.args))
    value = parse_json(body, allow_nul=True)
    refuse_unknown_fields(value, _CALL_FIELDS)
    try:
        return msgspec.convert(value, CallRequest)
    except msgspec.ValidationError as error:
        raise InvalidError(f"a call is {{tool, args}}: {str(error)[:200]}") from None


def idempotency_key(headers: Mapping[bytes, bytes]) -> str | None:
    key = headers.get(b"idempotency-key")
    return None if key is None else key.decode("latin-1")


def json_response(body: bytes) -> Response:
    return Response(body, media_type="application/json")


def problem_response(error: BashparError) -> JSONResponse:
    headers = {}
    if retry_after_s := getattr(error, "retry_after_s", None):
        headers["Retry-After"] = str(retry_after_s)
    if isinstance(error, UnauthorizedError):
        headers["WWW-Authenticate"] = "Bearer"
    detail = str(error).encode(errors="replace").decode()
    return JSONResponse({"code": error.code, "detail": detail}, error.status, headers)
