"""Scripted entrants, which play through the client with a room's own solvers."""

from collections.abc import Iterable

from bashpar.client import Run
from bashpar.courses.pack import RoomSource
from bashpar.courses.solvers import SOLVER_TIMEOUT_S, solver_args, solver_command
from bashpar.wire import CallReply


def solve_room(run: Run, source: RoomSource) -> CallReply:
    """Take the reference solver's steps in the room that the run is in."""
    room = run.room
    for step in range(room.minimal or 1):
        worked = run.bash(solver_command(source, room.brief, step), SOLVER_TIMEOUT_S)
        reply = run.submit(**solver_args(worked.exit_code, worked.output))
    return reply


def solve_course(run: Run, sources: Iterable[RoomSource]) -> None:
    by_name = {source.name: source for source in sources}
    while run.live:
        solve_room(run, by_name[run.room.name])
