"""A line of JSON followed by raw bytes: how snapshots, files and program outputs are carried."""

import json
from collections.abc import Iterable
from typing import Any


def pack(head: Any, parts: Iterable[bytes] = ()) -> bytes:
    return b"".join([json.dumps(head, separators=(",", ":")).encode(), b"\n", *parts])


def unpack(packed: bytes) -> tuple[Any, bytes]:
    head, _, body = packed.partition(b"\n")
    return json.loads(head), body


def split(body: bytes, sizes: Iterable[int]) -> list[bytes]:
    """Cut the body into parts of these sizes, which must account for all of it."""
    parts, start = [], 0
    for size in sizes:
        if size < 0:
            raise ValueError(f"a part has the size {size}")
        parts.append(body[start : start + size])
        start += size
    if start != len(body):
        raise ValueError(f"the parts add up to {start} bytes, but there are {len(body)}")
    return parts
