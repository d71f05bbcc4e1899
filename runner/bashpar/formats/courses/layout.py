"""Generating a room's instance, and laying it into a sandbox."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from bashpar.background import cancel_and_wait
from bashpar.formats.courses.room import Room
from bashpar.judging.referees import Referees, RoomError
from bashpar.kit import Budget, Node
from bashpar.kit.packing import split
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.sandbox import RefusedError, Sandbox

_SETUP_TIMEOUT_S = 60.0


class Listed(msgspec.Struct):
    """A file whose content follows in a packed message's body."""

    path: str
    mode: int
    size: int


class _Described(msgspec.Struct, frozen=True):
    brief: str
    digest: str
    minimal: int
    setup: str
    probes: dict[str, str]
    runs_program: bool
    budgets: dict[str, Budget] = {}
    """A season's own kit may be older than instruments."""


class _Generated(_Described, frozen=True, kw_only=True):
    nodes: list[Listed]


class Layout(_Described, frozen=True, kw_only=True):
    """The part of an instance that isn't secret."""

    nodes: dict[str, Node]


def instance_request(room: Room, seed: str) -> dict[str, Any]:
    return {"room": room.name, "seed": seed, "dials": dict(room.dials)}


def to_nodes(listing: Sequence[Listed], contents: Iterator[bytes]) -> dict[str, Node]:
    return {each.path: Node("file", each.mode, next(contents)) for each in listing}


async def generate(referees: Referees, room: Room, seed: str) -> Layout:
    head, body = await referees.call(room.code, "generate", instance_request(room, seed))
    try:
        generated = msgspec.convert(head, _Generated)
        contents = split(body, [each.size for each in generated.nodes])
    except ValueError as error:
        raise RoomError(f"the generator returned a malformed instance: {error}") from None
    fields = msgspec.structs.asdict(generated)
    fields["nodes"] = to_nodes(generated.nodes, iter(contents))
    return Layout(**fields)


async def lay_in(sandbox: Sandbox, layout: Layout) -> None:
    """Write the files, run the set-up and start the evidence trail."""
    try:
        await sandbox.lay(layout.nodes)
        if layout.setup:
            result = await sandbox.bash(layout.setup, timeout_s=_SETUP_TIMEOUT_S)
            if result.exit_code != 0:
                raise RoomError(f"the room's setup failed: {result.text[-1000:]}")
        await sandbox.arm(layout.probes.values())
    except (RefusedError, SandboxWreckedError) as error:
        raise RoomError(f"the room can't be laid in: {error}") from None


async def enter(referees: Referees, room: Room, seed: str) -> tuple[Sandbox, Layout]:
    """Return a new sandbox with the room in it. The caller destroys it."""
    generating = asyncio.ensure_future(generate(referees, room, seed))
    try:
        sandbox = await referees.sandboxes.take(room.spec)
    except BaseException:
        await cancel_and_wait(generating)
        raise
    try:
        layout = await generating
        await lay_in(sandbox, layout)
    except BaseException:
        sandbox.destroy()
        raise
    return sandbox, layout
