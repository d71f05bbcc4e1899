"""Scripted entrants, which play through the client with a room's own solvers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from bashpar.client import Run
from bashpar.formats.courses.pack import RoomSource
from bashpar.formats.courses.solvers import (
    SOLVER_TIMEOUT_S,
    next_command,
    solver_args,
    solver_command,
)
from bashpar.wire import CallReply

Blunder = Literal["guess", "near_miss"]
"""A guess sends the room's example answer without looking."""


def solve_room(run: Run, source: RoomSource) -> CallReply:
    """Play the room that the run is in with its solver or its baseline; return the last verdict."""
    view, verdicts = run.room, list[CallReply]()
    while command := next_command(source, view, verdicts):
        verdicts.append(_attempt(run, command))
    return verdicts[-1]


def solve_course(
    run: Run, sources: Iterable[RoomSource], blunders: Mapping[str, Sequence[Blunder]] | None = None
) -> None:
    """Play until the run is over, making each room's blunders before solving it."""
    by_name = {source.name: source for source in sources}
    while run.live:
        source = by_name[run.room.name]
        for blunder in (blunders or {}).get(source.name, ()):
            if blunder == "guess":
                run.submit(**source.manifest.goal.example)
            else:
                _attempt(run, solver_command(source, run.room.brief, 0, blunder))
        if run.live and solve_room(run, source).verdict == "failed" and run.live:
            run.give_up("The room's own solver can't clear it.")


def _attempt(run: Run, command: str) -> CallReply:
    worked = run.bash(command, SOLVER_TIMEOUT_S)
    return run.submit(**solver_args(worked.exit_code, worked.output))
