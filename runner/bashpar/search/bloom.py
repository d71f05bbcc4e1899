"""Bloom filters of every four bytes in a row of some text, and a way to ask thousands at once.

Filters are stored, so a change to these hashes needs a migration that indexes every run again.
"""

import mmap
import tempfile
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_GRAM_BYTES = 4
_MULTIPLIERS = np.array([[0x9E3779B97F4A7C15], [0xC2B2AE3D27D4EB4F]], np.uint64)
_MOST_BITS = 1 << 20
_LEAST_BITS = 1 << 9
_MOST_FILLED = 0.4


class FilterBuilder:
    def __init__(self) -> None:
        self._bits = np.zeros(_MOST_BITS, np.bool_)
        self._waiting = bytearray()

    def add(self, folded: str) -> None:
        self._waiting += folded.encode() + b"\n"
        if len(self._waiting) > _MOST_BITS // 8:
            self._flush()

    def finish(self) -> bytes:
        """Halve the filter for as long as it stays sparse, so that its size suits its text."""
        self._flush()
        bits = self._bits
        while (half := len(bits) // 2) >= _LEAST_BITS:
            halved = bits[:half] | bits[half:]
            if np.count_nonzero(halved) > _MOST_FILLED * half:
                break
            bits = halved
        return np.packbits(bits, bitorder="little").tobytes()

    def _flush(self) -> None:
        self._bits[_positions(bytes(self._waiting))] = True
        self._waiting.clear()


class FilterSet(Generic[T]):
    """Filters, each with a label. They are mapped from scratch files, so memory stays free."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_size: dict[int, _SameSize[T]] = {}

    def add(self, label: T, bits: bytes) -> None:
        if len(bits) not in self._by_size:
            self._by_size[len(bits)] = _SameSize(self._folder, len(bits))
        self._by_size[len(bits)].add(label, bits)

    def matching(self, folded: str) -> list[T]:
        """Return the label of each filter whose text may hold this."""
        positions = _positions(folded.encode()).tolist()
        return [label for each in self._by_size.values() for label in each.matching(positions)]

    def close(self) -> None:
        for each in self._by_size.values():
            each.file.close()


class _SameSize(Generic[T]):
    def __init__(self, folder: Path, size: int) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  (the set closes it)
        self._size = size
        self._labels: list[T] = []
        self._rows: NDArray[np.uint8] = np.empty((0, size), np.uint8)

    def add(self, label: T, bits: bytes) -> None:
        # Placed by its number, so that a write that failed half-way shifts no later filter.
        self.file.seek(len(self._labels) * self._size)
        self.file.write(bits)
        self._labels.append(label)

    def matching(self, positions: list[int]) -> list[T]:
        if len(self._rows) < len(self._labels):
            self.file.flush()
            length = len(self._labels) * self._size
            mapped = mmap.mmap(self.file.fileno(), length, access=mmap.ACCESS_READ)
            self._rows = np.frombuffer(mapped, np.uint8).reshape(-1, self._size)
        left = np.arange(len(self._rows))
        for position in positions:
            if not len(left):
                break
            byte, bit = divmod(position % (8 * self._size), 8)
            left = left[self._rows[left, byte] & (1 << bit) != 0]
        return [self._labels[row] for row in left.tolist()]


def _positions(text: bytes) -> NDArray[np.intp]:
    count = max(0, len(text) - _GRAM_BYTES + 1)
    grams: NDArray[np.uint32] = np.ndarray((count,), "<u4", text, strides=(1,))
    return ((grams * _MULTIPLIERS) >> np.uint64(44)).astype(np.intp).ravel()
