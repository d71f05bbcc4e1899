"""Replies that are files: streams, archives, and tables as JSON or CSV."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import msgspec
from fastapi import Response
from fastapi.responses import StreamingResponse

from bashpar.serving.bodies import json_response
from bashpar.tables import Table

Format = Literal["json", "csv"]
ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}
_CHUNK_BYTES = 256 << 10


class ZipResponse(StreamingResponse):
    media_type = "application/zip"

    def __init__(self, named: tuple[Iterable[bytes], str]) -> None:
        super().__init__(in_chunks(named[0]), headers=_save_as(f"{named[1]}.zip"))


class LinesResponse(StreamingResponse):
    media_type = "application/jsonl"


def as_json(value: object) -> Response:
    return json_response(msgspec.json.encode(value))


def in_format(format: Format, value: object, sheet: Callable[[], Table], name: str) -> Response:
    if format == "json":
        return as_json(value)
    return Response(sheet().to_csv(), 200, _save_as(f"{name}.csv"), "text/csv")


def in_chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join small pieces, since a response takes a hop between threads for each that it sends."""
    chunk = bytearray()
    for piece in pieces:
        if len(piece) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
            yield from _slices(piece)
            # Free this piece now, or it would be held while the next large one is made.
            del piece
            continue
        chunk += piece
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _slices(piece: bytes) -> Iterator[bytes]:
    """Send a large piece in slices, since the server copies each send until it is read."""
    for start in range(0, len(piece), 4 * _CHUNK_BYTES):
        yield piece[start : start + 4 * _CHUNK_BYTES]


def _save_as(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}
