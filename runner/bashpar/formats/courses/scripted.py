"""Scripted entrants, which play through the client with a room's own solvers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from bashpar.client import Run
from bashpar.formats.courses.pack import RoomSource
from bashpar.formats.courses.solvers import (
    SOLVER_TIMEOUT_S,
    baseline_command,
    solver_args,
    solver_command,
)
from bashpar.rules.settings import DEFAULT_RULES
from bashpar.wire import CallReply

Blunder = Literal["guess", "near_miss"]
"""A guess sends the room's example answer without looking."""


def solve_room(run: Run, source: RoomSource) -> CallReply:
    """Take the reference solver's steps in the room that the run is in.

    In a room that has none, play its baseline until it clears or has failed ten times.
    """
    if not source.has_solver:
        return _play_baseline(run, source)
    return [_take_step(run, source, step) for step in range(run.room.minimal or 1)][-1]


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
                _take_step(run, source, 0, blunder)
        if run.live and solve_room(run, source).verdict == "failed" and run.live:
            run.give_up("The room's own solver can't clear it.")


def _play_baseline(run: Run, source: RoomSource) -> CallReply:
    feedback: list[str] = []
    failures = 0
    while True:
        worked = run.bash(baseline_command(source, run.room.brief, feedback), SOLVER_TIMEOUT_S)
        reply = run.submit(**solver_args(worked.exit_code, worked.output))
        feedback.append(reply.output)
        failures += reply.verdict == "failed"
        if reply.verdict == "cleared" or not run.live or failures == DEFAULT_RULES.max_failures:
            return reply


def _take_step(run: Run, source: RoomSource, step: int, wrong: str | None = None) -> CallReply:
    worked = run.bash(solver_command(source, run.room.brief, step, wrong), SOLVER_TIMEOUT_S)
    return run.submit(**solver_args(worked.exit_code, worked.output))
