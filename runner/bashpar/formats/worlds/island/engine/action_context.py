"""One action in the making: the character that it changes, its dice and the story so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from bashpar.formats.worlds.island.engine.character import BAG_KINDS, Character
from bashpar.formats.worlds.island.engine.deeds import ACHIEVEMENTS
from bashpar.formats.worlds.island.engine.geography import ZONES, Zone
from bashpar.formats.worlds.island.engine.island import Island
from bashpar.formats.worlds.island.engine.items import ITEMS, QUALITIES
from bashpar.kit import Dice

T = TypeVar("T")


class RefusedError(Exception):
    """The game doesn't allow the action now. It takes no time and changes nothing."""


@dataclass
class ActionContext:
    island: Island
    you: Character
    dice: Dice
    starts_at: float
    seconds: int = 0
    story: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """Further fields of the reply, for programs."""

    @property
    def here(self) -> Zone:
        return ZONES[self.you.zone]

    def say(self, sentence: str) -> None:
        self.story.append(sentence)

    def give(self, entry: int, count: int = 1) -> None:
        item = ITEMS[entry]
        if self.you.has_room_for(entry):
            self.you.bag[entry] += count
            self.say(f"You get {count} × {item.name} (item {entry}, {QUALITIES[item.quality]}).")
        else:
            self.say(f"Your bag is full, so you leave {item.name} behind.")

    def need_room_for(self, entry: int) -> None:
        if not self.you.has_room_for(entry):
            raise RefusedError(f"Your bag holds only {BAG_KINDS} kinds of item; sell one first.")

    def reward(self, *, xp: int, money: int) -> None:
        level = self.you.level
        self.you.learn(xp)
        self.you.money += money
        self.say(f"You earn {xp} XP and {money} copper.")
        if self.you.level > level:
            self.say(f"You reach level {self.you.level}.")

    def award_achievements(self) -> None:
        for id, achievement in ACHIEVEMENTS.items():
            if id not in self.you.achievements and self.you.has_earned(achievement):
                self.you.achievements.add(id)
                self.say(f"Achievement {id}: {achievement.title} ({achievement.points} points).")


def choose(id: int, choices: Mapping[int, T], what: str) -> T:
    """Return the choice with that id, or refuse and list the ids that would do."""
    if id not in choices:
        known = (
            f"choose from {', '.join(map(str, sorted(choices)))}" if choices else "there is none"
        )
        raise RefusedError(f"{id} is not {what}; {known}.")
    return choices[id]
