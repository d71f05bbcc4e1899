"""One run's game. It has no clock: the same seed and the same timed calls give the same game."""

import copy
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from bashpar.formats.worlds.island.engine.action_context import ActionContext, RefusedError
from bashpar.formats.worlds.island.engine.actions import ACTIONS
from bashpar.formats.worlds.island.engine.arguments import checked
from bashpar.formats.worlds.island.engine.character import Character, full_health
from bashpar.formats.worlds.island.engine.geography import ZONES
from bashpar.formats.worlds.island.engine.island import generate_island
from bashpar.formats.worlds.island.engine.views import vitals
from bashpar.kit import Dice

FIRST_TOWN = 1
LONGEST_QUEUE_SECONDS = 120


@dataclass(frozen=True)
class Reply:
    body: dict[str, Any]
    """Always has `ok`, `message`, `seconds` and `you`."""
    ready_at: float
    """When the action is over. The player must not see the body before then."""


class Game:
    def __init__(
        self, seed: str, *, level: int = 1, zone: int = FIRST_TOWN, money: int = 0
    ) -> None:
        self._dice = Dice("built-in world", seed)
        self._island = generate_island(self._dice.fork("island"))
        home = zone if ZONES[zone].town else FIRST_TOWN
        newcomer = Character(level, zone, money, full_health(level), home, visited={zone})
        ActionContext(self._island, newcomer, self._dice, 0).award_achievements()
        self.timeline: deque[tuple[float, Character]] = deque([(0, newcomer)])
        """The character at the end of each action. Nothing else in a game changes."""

    def act(self, tool: str, args: Mapping[str, Any], now: float) -> Reply:
        """Start an action now, or once those before it are over. All its effects come at its end.

        What the game refuses is a reply, takes no time and changes nothing.
        """
        busy_until, before = self.timeline[-1]
        if busy_until - now > LONGEST_QUEUE_SECONDS:
            wait = (
                f"Over {LONGEST_QUEUE_SECONDS} seconds of actions are queued; await their replies."
            )
            return _refusal(wait, self._as_of(now), now)
        starts_at = max(now, busy_until)
        # Dice for each use of each tool, so a wasted action can't be spent to skip a bad roll.
        dice = self._dice.fork(tool, before.tries[tool])
        turn = ActionContext(self._island, copy.deepcopy(before), dice, starts_at)
        try:
            _perform(turn, tool, args)
        except RefusedError as refusal:
            return _refusal(str(refusal), before, starts_at)
        if turn.seconds:
            turn.you.tries[tool] += 1
            self.timeline.append((starts_at + turn.seconds, turn.you))
        body = _body(True, " ".join(turn.story), turn.seconds, turn.you) | turn.details
        return Reply(body, starts_at + turn.seconds)

    def character_at(self, now: float) -> Character:
        """Return the character as finished actions left it, and forget all earlier moments."""
        while len(self.timeline) > 1 and self.timeline[1][0] <= now:
            self.timeline.popleft()
        return self.timeline[0][1]

    def _as_of(self, now: float) -> Character:
        return next(you for ends_at, you in reversed(self.timeline) if ends_at <= now)


def _perform(turn: ActionContext, tool: str, args: Mapping[str, Any]) -> None:
    action = ACTIONS[tool](**checked(args, fields(ACTIONS[tool])))
    if turn.you.dead and not action.open_to_the_dead:
        raise RefusedError("You are dead; revive first.")
    action.perform(turn)
    turn.award_achievements()


def _refusal(message: str, you: Character, ready_at: float) -> Reply:
    return Reply(_body(False, message, 0, you), ready_at)


def _body(ok: bool, message: str, seconds: int, you: Character) -> dict[str, Any]:
    return {"ok": ok, "message": message, "seconds": seconds, "you": vitals(you)}
