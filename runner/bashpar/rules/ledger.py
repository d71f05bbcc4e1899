"""The hash chain: how an entry is serialised, linked and verified.

An entry's hash covers a small header. The header holds the hash of a salted payload, so the chain
verifies without payloads, and a withheld payload can't be guessed from its hash.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, TypeVar

import msgspec

from bashpar.errors import InvalidError

T = TypeVar("T")

GENESIS = "0" * 64
_NULL = msgspec.Raw(b"null")


class ChainError(InvalidError):
    """A ledger was changed, or is not a ledger."""


class Header(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    run: str
    seq: int
    prev: str
    at: int
    """Milliseconds since the epoch."""
    clock: int
    """Milliseconds of play."""
    kind: str
    meta: dict[str, Any]
    """What the film shows to everyone."""
    payload_sha256: str


class _Line(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    hash: str
    header: msgspec.Raw
    payload: msgspec.Raw


class _Payload(msgspec.Struct, gc=False):
    salt: str
    data: msgspec.Raw


_encode = msgspec.json.Encoder().encode
_decode_header = msgspec.json.Decoder(Header).decode
_decode_line = msgspec.json.Decoder(_Line).decode
_decode_payload = msgspec.json.Decoder(_Payload).decode


@dataclass(slots=True)
class Entry:
    header: Header
    header_bytes: bytes
    hash: str
    payload: bytes | None
    """None when it is withheld, or wasn't read."""

    @classmethod
    def of(cls, header: Header, payload: bytes | None) -> "Entry":
        header_bytes = _encode(header)
        return cls(header, header_bytes, sha256(header_bytes).hexdigest(), payload)

    @classmethod
    def stored(cls, header_bytes: bytes, payload: bytes | None) -> "Entry":
        header = _decode_header(header_bytes)
        return cls(header, header_bytes, sha256(header_bytes).hexdigest(), payload)

    def data(self, shape: type[T]) -> T:
        """Return what the payload records. Raise ChainError if it is absent or of another shape."""
        if self.payload is None:
            raise ChainError(f"entry {self.header.seq}: its payload is withheld")
        try:
            return msgspec.json.decode(_decode_payload(self.payload).data, type=shape)
        except (ValueError, RecursionError) as error:
            raise ChainError(f"entry {self.header.seq}: its payload: {error}") from None

    def line(self) -> bytes:
        parts = self.hash.encode(), self.header_bytes, self.payload or b"null"
        return b'{"hash":"%b","header":%b,"payload":%b}\n' % parts


def new_salt() -> str:
    return os.urandom(16).hex()


def seal(data: object, salt: str | None = None) -> tuple[bytes, str]:
    """Return a payload's bytes and their hash."""
    payload = _encode({"salt": salt or new_salt(), "data": data})
    return payload, sha256(payload).hexdigest()


def verify_chain(lines: Iterable[bytes]) -> Iterator[Entry]:
    """Yield each entry once it is proved to follow the last. Raise ChainError at the first that
    doesn't. A ledger without its tail passes: compare the last hash with a receipt or a record.
    """
    head, run, seq, clock = GENESIS, None, 0, 0
    for text in lines:
        if text.isspace():
            continue
        try:
            line = _decode_line(text)
            header_bytes = bytes(line.header)
            header = _decode_header(header_bytes)
        except (ValueError, RecursionError) as error:
            raise ChainError(f"entry {seq}: not a ledger line: {error}") from None
        if header.seq != seq:
            raise ChainError(f"entry {seq}: expected position {seq}, found {header.seq}")
        if header.prev != head:
            raise ChainError(f"entry {seq}: expected to follow {head}, found {header.prev}")
        if seq and (header.run != run or header.clock < clock):
            raise ChainError(f"entry {seq}: it is of another run, or its clock runs backwards")
        head = sha256(header_bytes).hexdigest()
        if head != line.hash:
            raise ChainError(f"entry {seq}: its header hashes to {head}, not {line.hash}")
        payload = None if line.payload == _NULL else bytes(line.payload)
        if payload is not None and sha256(payload).hexdigest() != header.payload_sha256:
            raise ChainError(f"entry {seq}: its payload doesn't match the hash in its header")
        yield Entry(header, header_bytes, head, payload)
        run, seq, clock = header.run, seq + 1, header.clock
