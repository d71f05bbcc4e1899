"""Random choices that are the same in every process and every Python version."""

import hashlib
import itertools
import json
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_BLOCK = struct.Struct(">64Q")


class Dice:
    """A stream of 64-bit words drawn from SHAKE-256. What it shows tells nothing of its seed."""

    def __init__(self, *labels: str | int) -> None:
        self.key = hashlib.sha256(json.dumps(labels).encode()).digest()
        """As secret as the seed: the whole stream follows from it."""
        self._words = itertools.chain.from_iterable(self._blocks())

    def fork(self, *labels: str | int) -> "Dice":
        """Return independent dice, the same however much these have been rolled."""
        return Dice(self.key.hex(), *labels)

    def below(self, limit: int) -> int:
        """Return one of 0 to limit − 1."""
        if not 0 < limit <= 1 << 48:
            raise ValueError(f"the limit must be from 1 to 2**48, got {limit}")
        return next(self._words) * limit >> 64

    def between(self, low: int, high: int) -> int:
        """Return one of low to high, both included."""
        return low + self.below(high - low + 1)

    def chance(self, probability: float) -> bool:
        return next(self._words) < probability * (1 << 64)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]

    def sample(self, choices: Iterable[T], count: int) -> list[T]:
        """Return count of the choices, in random order, none twice."""
        if isinstance(choices, set | frozenset):
            raise TypeError("a set has no fixed order; pass sorted(the_set)")
        pool = list(choices)
        if not 0 <= count <= len(pool):
            raise ValueError(f"can't take {count} of {len(pool)} choices")
        for index in range(count):
            other = self.between(index, len(pool) - 1)
            pool[index], pool[other] = pool[other], pool[index]
        return pool[:count]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.sample(items, len(items))

    def hex(self, digits: int) -> str:
        return "".join(f"{next(self._words):016x}" for _ in range(0, digits, 16))[:digits]

    def _blocks(self) -> Iterator[tuple[int, ...]]:
        for counter in itertools.count():
            block = hashlib.shake_256(self.key + counter.to_bytes(8, "big"))
            yield _BLOCK.unpack(block.digest(_BLOCK.size))
