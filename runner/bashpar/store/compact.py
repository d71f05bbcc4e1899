"""How a call or result is kept on disk when JSON would make it larger than its own bytes.

JSON spends six bytes on a control character. MessagePack holds the same values at their own size,
and they encode to the very bytes that were hashed, so nothing outside the store meets this form.
"""

from hashlib import sha256
from typing import Any

import msgspec
import pybase64

from bashpar.rules.entries import Answered, Called
from bashpar.rules.ledger import new_salt, seal

INLINE_BYTES = 128 << 10
"""A larger payload is a blob."""
_MARK = b"\xc1"
"""It begins neither JSON nor MessagePack."""
_SMALL_BYTES = 512
_SALT = slice(len('{"salt":"'), len('{"salt":"') + 32)
_BASE64_BYTES = 3 << 16
"""A multiple of three, so that the pieces' base64 joins up."""
_BIN_32 = b"\xc6"


def compact(payload: bytes, data: object) -> bytes:
    """Return what to store of the payload that `seal` made of this data."""
    if len(payload) <= _SMALL_BYTES or not isinstance(data, Called | Answered):
        return payload
    try:
        packed = _pack(payload[_SALT].decode(), data)
    except OverflowError:
        # An argument is a whole number of more than 64 bits.
        return payload
    return packed if len(packed) < len(payload) else payload


def seal_bulk(data: object, least_bytes: int = INLINE_BYTES) -> "Bulk | None":
    """Seal a raw file or an output above this size, so that it can be hashed as it is stored."""
    if len(raw_file(data)) > least_bytes:
        return SealedFile(data)
    if isinstance(data, Answered) and len(data.output) > least_bytes:
        return SealedOutput(data)
    return None


def raw_file(data: object) -> bytes:
    """Return the bytes of a file that goes in or out raw. They are its payload's last value."""
    if isinstance(data, Answered):
        return data.raw if data.raw and not data.output else b""
    if isinstance(data, Called) and isinstance(raw := data.args.get("raw"), bytes):
        return raw if list(data.args) == ["path", "raw"] else b""
    return b""


class SealedFile:
    """What `seal` and `compact` would make of data with a `raw_file`, without copying the file."""

    output_json = None

    def __init__(self, data: object) -> None:
        self._content = raw_file(data)
        if isinstance(data, Called):
            data = Called(data.tool, data.args | {"raw": b""})
        elif isinstance(data, Answered):
            data = msgspec.structs.replace(data, raw=b"")
        self._hollow, _ = seal(data)
        # It ends with two bytes for the empty file, and one for `is_derived`.
        packed = _pack(self._hollow[_SALT].decode(), data)
        opening = packed[:-3] + _BIN_32 + len(self._content).to_bytes(4)
        self.pieces = [opening, self._content, packed[-1:]]
        """What to store."""

    def digest(self) -> str:
        """Return the payload's hash."""
        gap, content = self._hollow.rindex(b'"'), memoryview(self._content)
        digest = sha256(self._hollow[:gap])
        for start in range(0, len(content), _BASE64_BYTES):
            digest.update(pybase64.b64encode(content[start : start + _BASE64_BYTES]))
        digest.update(self._hollow[gap:])
        return digest.hexdigest()


class SealedOutput:
    """What `seal` and `compact` would make of a result, with its JSON left until `digest`."""

    def __init__(self, data: Answered) -> None:
        self._salt, self._data = new_salt(), data
        self.pieces = [_pack(self._salt, data)]
        self.output_json: msgspec.Raw | None = None
        """`digest` leaves it for the reply, unless escapes make it much larger than the text."""

    def digest(self) -> str:
        output = self._data.output
        encoded = msgspec.Raw(msgspec.json.encode(output))
        if len(encoded) < 2 * len(output):
            self.output_json = encoded
        return seal(msgspec.structs.replace(self._data, output=encoded), self._salt)[1]


Bulk = SealedFile | SealedOutput


def _pack(salt: str, data: object) -> bytes:
    # Output that isn't UTF-8 is in the payload twice, and its text follows from its bytes.
    is_derived = False
    if isinstance(data, Answered) and data.output and data.raw is not None:
        data, is_derived = msgspec.structs.replace(data, output=""), True
    return _MARK + msgspec.msgpack.encode((salt, data, is_derived))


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
