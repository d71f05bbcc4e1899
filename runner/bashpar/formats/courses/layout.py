"""Generating a room's instance, and laying it into a sandbox."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from bashpar.background import cancel_and_wait
from bashpar.formats.courses.ask_server import ASK_PATH, ask_script
from bashpar.formats.courses.room import Room
from bashpar.judging.referees import Referees, RoomError
from bashpar.kit import Budget, Node
from bashpar.kit.packing import split
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.sandbox import RefusedError, Sandbox

_SETUP_TIMEOUT_S = 60.0


@dataclass(frozen=True)
class RoomInstance:
    """A room at one seed, and the referees that run its code."""

    referees: Referees
    room: Room
    seed: str

    async def call(
        self, function: str, head: Mapping[str, Any] = {}, *parts: bytes, **how: Any
    ) -> tuple[Any, bytes]:
        """As `Referees.call`, for a function of the worker that regenerates the instance."""
        own = {"room": self.room.name, "seed": self.seed, "dials": dict(self.room.dials)}
        return await self.referees.call(self.room.code, function, {**own, **head}, parts, **how)


class Listed(msgspec.Struct):
    """A file whose content follows in a packed message's body."""

    path: str
    mode: int
    size: int


class _Listing(msgspec.Struct):
    nodes: list[Listed]


class Layout(msgspec.Struct, frozen=True):
    """The part of an instance that isn't secret."""

    nodes: dict[str, Node]
    brief: str
    digest: str
    minimal: int
    setup: str
    probes: dict[str, str]
    runs_program: bool
    budgets: dict[str, Budget] = {}
    """A season's own kit may be older than instruments."""


def to_nodes(listing: Sequence[Listed], contents: Iterator[bytes]) -> dict[str, Node]:
    return {each.path: Node("file", each.mode, next(contents)) for each in listing}


def files_in(head: object, body: bytes) -> dict[str, Node]:
    listing = msgspec.convert(head, _Listing).nodes
    return to_nodes(listing, iter(split(body, [each.size for each in listing])))


async def generate(instance: RoomInstance) -> Layout:
    head, body = await instance.call("generate")
    try:
        nodes = files_in(head, body)
        return msgspec.structs.replace(msgspec.convert(head | {"nodes": {}}, Layout), nodes=nodes)
    except ValueError as error:
        raise RoomError(f"the generator returned a malformed instance: {error}") from None


async def lay_in(sandbox: Sandbox, layout: Layout) -> None:
    """Write the files, run the set-up, start the evidence trail, and add any `ask.py`."""
    try:
        await sandbox.lay(layout.nodes)
        if layout.setup:
            result = await sandbox.bash(layout.setup, timeout_s=_SETUP_TIMEOUT_S)
            if result.exit_code != 0:
                raise RoomError(f"the room's setup failed: {result.text[-1000:]}")
        await sandbox.arm(layout.probes.values())
    except (RefusedError, SandboxWreckedError) as error:
        raise RoomError(f"the room can't be laid in: {error}") from None
    if layout.budgets:
        await sandbox.lay({ASK_PATH: ask_script()})


async def enter(instance: RoomInstance) -> tuple[Sandbox, Layout]:
    """Return a new sandbox with the room in it. The caller destroys it."""
    generating = asyncio.ensure_future(generate(instance))
    try:
        sandbox = await instance.referees.sandboxes.take(instance.room.spec)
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
