"""How a call or result is kept on disk when JSON would make it larger than its own bytes.

JSON spends six bytes on a control character. MessagePack holds the same values at their own size,
and they encode to the very bytes that were hashed, so nothing outside the store meets this form.
"""

from typing import Any

import msgspec

from bashpar.rules.entries import Answered, Called

_MARK = b"\xc1"
"""It begins neither JSON nor MessagePack."""
_SMALL_BYTES = 512
_SALT = slice(len('{"salt":"'), len('{"salt":"') + 32)


def compact(payload: bytes, data: object) -> bytes:
    """Return what to store of the payload that `seal` made of this data."""
    if len(payload) <= _SMALL_BYTES or not isinstance(data, Called | Answered):
        return payload
    # Output that isn't UTF-8 is in the payload twice, and its text follows from its bytes.
    is_derived = isinstance(data, Answered) and bool(data.output) and data.raw is not None
    if is_derived:
        data = msgspec.structs.replace(data, output="")
    try:
        packed = _MARK + msgspec.msgpack.encode((payload[_SALT].decode(), data, is_derived))
    except OverflowError:
        # An argument is a whole number of more than 64 bits.
        return payload
    return packed if len(packed) < len(payload) else payload


def may_be_compact(start: bytes) -> bool:
    return start.startswith(_MARK)


def expand(stored: bytes) -> bytes:
    """Return the payload. Raise ValueError if what was stored is damaged."""
    if not may_be_compact(stored):
        return stored
    salt, data, is_derived = msgspec.msgpack.decode(
        memoryview(stored)[1:], type=tuple[str, dict[str, Any], bool]
    )
    if is_derived:
        data["output"] = bytes(data.get("raw", b"")).decode(errors="replace")
    return msgspec.json.encode({"salt": salt, "data": data})
