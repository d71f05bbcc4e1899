"""Plays a room's baseline from its first attempt to its last, as an entrant would."""

from typing import Any

from bashpar.errors import InvalidError
from bashpar.formats.courses.ask_server import serve_ask
from bashpar.formats.courses.bench import Bench, Move
from bashpar.formats.courses.instruments import Instruments
from bashpar.formats.courses.layout import RoomInstance, generate
from bashpar.formats.courses.solvers import baseline_command
from bashpar.judging.referees import RoomError
from bashpar.kit import Earlier
from bashpar.rules.attempts import Attempt
from bashpar.rules.card import RoomScore, score_room
from bashpar.rules.play import attempt_args
from bashpar.rules.settings import DEFAULT_RULES


async def play_baseline(bench: Bench, instance: RoomInstance) -> RoomScore:
    """Score it under the default rules. Raise RoomError if it, or the room's code, crashes."""
    layout = await generate(instance)
    sandbox = await bench.lay_in(layout)
    instruments = Instruments(instance, layout.budgets)
    earlier: list[Earlier] = []
    attempts: list[Attempt] = []
    feedback: list[str] = []
    failures = 0

    async def ask(name: str, args: dict[str, Any], _: str | None) -> str:
        instance.room.manifest.instruments[name].check(name, args)
        try:
            return await instruments.ask(name, args, failures)
        except RoomError as error:
            # Left as a RoomError, it would make the script wait for another manager and ask again.
            raise InvalidError(f"{name} crashed: {error}") from None

    if layout.budgets:
        await serve_ask(sandbox, layout.budgets, ask)
    while failures < DEFAULT_RULES.max_failures:
        args = await bench.run_solver(baseline_command(bench.source, layout.brief, feedback))
        verdict = await bench.grade(instance, Move(args, await bench.snapshot(layout), earlier))
        if verdict.crash:
            raise RoomError(f"the referee crashes on the baseline's attempt: {verdict.crash}")
        attempts.append(Attempt(attempt_args(args, verdict.work), verdict.outcome))
        if verdict.outcome == "cleared":
            break
        earlier.append(Earlier(args, verdict.outcome))
        feedback.append(verdict.feedback)
        failures += verdict.outcome == "failed"
    return score_room(attempts, layout.minimal)
