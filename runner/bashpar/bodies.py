"""Bounded, strict reading of a request's body."""

from typing import Any

import msgspec
from starlette.types import Receive

from bashpar.errors import InvalidError, TooLargeError

CALL_BYTES = 16 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000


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
