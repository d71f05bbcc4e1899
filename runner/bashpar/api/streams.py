"""Streaming what a blocking iterator yields."""

from collections.abc import Iterable, Iterator

_CHUNK_BYTES = 256 << 10


def in_chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join small pieces, since a response takes a hop between threads for each that it sends."""
    chunk = bytearray()
    for piece in pieces:
        chunk += piece
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
