"""Judges one attempt. Live play, `room check`, the re-grade and the audit all come through here."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import msgspec

from bashpar.formats.courses.layout import RoomInstance, enter
from bashpar.formats.courses.programs import Job, run_program
from bashpar.formats.courses.states import State, capture, scratch_blobs
from bashpar.judging.referees import RoomError
from bashpar.judging.shares import Headroom
from bashpar.kit import Earlier, Outcome
from bashpar.kit.packing import pack, unpack
from bashpar.rules.rulings import WITHDRAWN_NOTICE
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.sandbox import RefusedError

CRASH_FEEDBACK = "The referee could not make sense of the room's state."
STEADY = (True, True, False)
"""One for each re-grade of an attempt. The last gives SQLite its real clock, as the first release
did in play, so that the runs which it published still reproduce."""
_FEEDBACK_CHARACTERS = 8000


@dataclass(frozen=True)
class Grade:
    outcome: Outcome
    feedback: str
    work: Mapping[str, str] = field(default_factory=dict)
    """The declared state, which joins the attempt's arguments."""
    outputs: bytes | None = None
    """What the entrant's program printed, if it ran."""
    crash: str | None = None
    """For the admin: how the referee crashed on this state."""


class _Reply(msgspec.Struct):
    work: dict[str, str]
    outcome: Outcome = "failed"
    feedback: str = CRASH_FEEDBACK
    crash: str | None = None
    job: Any = None


async def grade(
    instance: RoomInstance,
    args: Mapping[str, Any],
    earlier: Sequence[Earlier],
    state: State,
    outputs: bytes | None = None,
    *,
    run: Callable[[Job], Awaitable[bytes]] | None = None,
    steady: bool = True,
) -> Grade:
    """Judge a snapshot. The entrant's program runs, unless its preserved outputs are given.

    It runs in a new container, or through `run`.

    A crash of the referee is a failed attempt; `prove_referee` tells whether it should be.

    Raises:
        SandboxUnavailableError
    """
    if instance.room.withdrawn:
        return Grade("cleared", WITHDRAWN_NOTICE)
    # Not `asdict`, whose deep copy of many large arguments would hold up the event loop.
    before = [{"args": each.args, "outcome": each.outcome} for each in earlier]
    request = {"args": args, "earlier": before}

    async def judge() -> tuple[_Reply, bytes]:
        parts = [state.packed, outputs or b""]
        head = request | {"sizes": [len(part) for part in parts]}
        reply, body = await instance.call("judge", head, *parts, steady=steady, files=state.files)
        return msgspec.convert(reply, _Reply), body

    try:
        reply, body = await judge()
        if reply.job is not None:
            run = run or partial(_run_alone, instance)
            outputs = await run(Job.parse(reply.job, body))
            del body
            reply, _ = await judge()
    except (RoomError, ValueError) as error:
        reply = _Reply({"snapshot:": hashlib.sha256(state.packed).hexdigest()}, crash=str(error))
    feedback = reply.feedback[:_FEEDBACK_CHARACTERS].encode(errors="replace").decode()
    return Grade(reply.outcome, feedback, reply.work, outputs, reply.crash)


async def _run_alone(instance: RoomInstance, job: Job) -> bytes:
    async with instance.referees.shares.headroom() as headroom:
        return await run_program(instance.referees.sandboxes, instance.room.spec, headroom, job)


def with_trail(snapshot: bytes, trail: Sequence[str] | None = None) -> bytes:
    """Return the snapshot with another trail; by default, one on which every file was read."""
    head, body = unpack(snapshot)
    paths = [node["path"] for node in head["nodes"]] if trail is None else list(trail)
    return pack(head | {"trail": paths}, [body])


async def prove_referee(instance: RoomInstance, headroom: Headroom) -> None:
    """Raise RoomError if the referee crashes on the untouched room.

    The room was laid in once already, so a failure to do so again says nothing of its referee.
    """
    room = instance.room
    with scratch_blobs() as blobs:
        try:
            async with headroom.container():
                sandbox, layout = await enter(instance)
                with sandbox:
                    state = await capture(sandbox, room, layout.probes, blobs)
        except (RefusedError, RoomError, SandboxWreckedError):
            return
        run = partial(run_program, instance.referees.sandboxes, room.spec, headroom)
        state = replace(state, packed=with_trail(state.packed))
        untouched = await grade(instance, room.manifest.goal.example, (), state, run=run)
    if untouched.crash:
        raise RoomError(f"the referee crashes on the untouched room: {untouched.crash}")
