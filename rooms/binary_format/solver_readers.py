"""Guesses at how one field is stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

Order = Literal["big", "little"]
ORDERS: Sequence[Order] = ("big", "little")


@dataclass
class Cursor:
    data: bytes
    at: int
    key: int = 0

    def take(self, count: int) -> bytes:
        """Raises ValueError past the end, as every reader does on bytes that it can't read."""
        self.at += count
        if self.at > len(self.data):
            raise ValueError("the file ends too soon")
        return bytes(byte ^ self.key for byte in self.data[self.at - count : self.at])

    def byte(self) -> int:
        return self.take(1)[0]


Reader = Callable[[Cursor], Any]
Meaning = Callable[[Any], Any]


@dataclass(frozen=True)
class Guess:
    name: str
    read: Reader
    running: bool = False
    """The value is the sum of this record's number and all those before it."""
    coded: bool = False
    """The byte stands for a word or for flags, in a way to be learned."""

    def meaning(self, pairs: Sequence[tuple[Any, Any]]) -> Meaning | None:
        """Return what turns each thing read into its known value, if anything does."""
        candidate: Meaning = _learn(pairs) if self.coded else lambda raw: raw
        return candidate if all(candidate(raw) == value for raw, value in pairs) else None


def guesses(name: str, values: Sequence[Any]) -> Iterator[Guess]:
    example = next(value for value in values if value is not None)
    if isinstance(example, list):
        yield from (Guess(name, partial(_list, order)) for order in ORDERS)
    elif isinstance(example, int):
        numbers: list[Reader] = [_varint, _zigzag, lambda cursor: int(cursor.take(3).hex())]
        numbers += [
            partial(_integer, width, order, signed)
            for width in (1, 2, 3, 4)
            for order in ORDERS[:width]
            for signed in (False, True)
        ]
        for read in numbers:
            if None in values:
                yield Guess(name, partial(_optional, read))
            else:
                yield from (Guess(name, read), Guess(name, read, running=True))
    elif isinstance(example, dict) or len(set(values)) < 8:
        yield Guess(name, Cursor.byte, coded=True)
    else:
        yield Guess(name, lambda cursor: cursor.take(cursor.byte()).decode())
        yield Guess(name, lambda cursor: bytes(iter(cursor.byte, 0)).decode())
        yield Guess(name, lambda cursor: cursor.take(12).decode().rstrip(" "))


def _learn(pairs: Sequence[tuple[int, Any]]) -> Meaning:
    example = pairs[0][1]
    if isinstance(example, str):
        return {raw: word for word, raw in {word: raw for raw, word in pairs}.items()}.get
    bits = {
        flag: bit
        for flag in example
        for bit in range(8)
        if all(raw >> bit & 1 == flags[flag] for raw, flags in pairs)
    }
    return lambda raw: {flag: bool(raw >> bit & 1) for flag, bit in bits.items()}


def _integer(width: int, order: Order, signed: bool, cursor: Cursor) -> int:
    return int.from_bytes(cursor.take(width), order, signed=signed)


def _varint(cursor: Cursor) -> int:
    byte = cursor.byte()
    return byte & 0x7F | _varint(cursor) << 7 if byte & 0x80 else byte


def _zigzag(cursor: Cursor) -> int:
    number = _varint(cursor)
    return number >> 1 ^ -(number & 1)


def _list(order: Order, cursor: Cursor) -> list[int]:
    return [_integer(2, order, False, cursor) for _ in range(cursor.byte())]


def _optional(read: Reader, cursor: Cursor) -> Any:
    return read(cursor) if cursor.byte() else None
