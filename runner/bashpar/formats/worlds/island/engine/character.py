"""A character: all of the game's state that changes."""

from collections import Counter
from dataclasses import dataclass, field

from bashpar.formats.worlds.island.engine.deeds import Achievement, Quest
from bashpar.formats.worlds.island.engine.items import ITEMS, Slot

LEVEL_CAP = 20
BAG_KINDS = 16
"""How many kinds of item a bag holds. Each kind stacks without limit."""


def xp_to_leave(level: int) -> int:
    return 100 * level + 20 * level**2


def full_health(level: int) -> int:
    return 50 + 12 * level


@dataclass
class Character:
    level: int
    zone: int
    money: int
    health: int
    home: int
    """The last town visited, where the character revives."""
    visited: set[int]
    xp: int = 0
    """Earned within the level."""
    mining: int = 1
    deaths: int = 0
    ambushes: int = 0
    bag: Counter[int] = field(default_factory=Counter)
    worn: dict[Slot, int] = field(default_factory=dict)
    slain: Counter[int] = field(default_factory=Counter)
    accepted: dict[int, int] = field(default_factory=dict)
    """Each open quest, with how many of its target had been slain before it was accepted."""
    handed_in: set[int] = field(default_factory=set)
    achievements: set[int] = field(default_factory=set)
    elites_return_at: dict[int, float] = field(default_factory=dict)
    tries: Counter[str] = field(default_factory=Counter)
    """How often each tool has been used, which picks the dice for its next use."""

    @property
    def dead(self) -> bool:
        return self.health == 0

    @property
    def max_health(self) -> int:
        return full_health(self.level)

    @property
    def attack(self) -> int:
        return 8 + 2 * self.level + self.power("weapon")

    def power(self, slot: Slot) -> int:
        return ITEMS[self.worn[slot]].power if slot in self.worn else 0

    def has_room_for(self, entry: int) -> bool:
        return entry in self.bag or len(self.bag) < BAG_KINDS

    def part_with(self, entry: int, count: int) -> None:
        self.bag -= Counter({entry: count})

    def heal(self, amount: int) -> None:
        self.health = min(self.max_health, self.health + amount)

    def hurt(self, amount: int) -> None:
        self.health = max(0, self.health - amount)
        self.deaths += self.dead

    def learn(self, xp: int) -> None:
        """Add XP, which stops at the level cap. Each new level restores all health."""
        self.xp += xp
        while self.level < LEVEL_CAP and self.xp >= xp_to_leave(self.level):
            self.xp -= xp_to_leave(self.level)
            self.level += 1
            self.health = self.max_health
        if self.level == LEVEL_CAP:
            self.xp = 0

    def still_needed(self, quest: Quest) -> int:
        """Return how many kills or items an accepted quest lacks."""
        if quest.kind == "slay":
            return max(0, quest.count - self.slain[quest.target] + self.accepted[quest.id])
        return max(0, quest.count - self.bag[quest.target])

    def has_earned(self, achievement: Achievement) -> bool:
        measures = {
            "level": self.level,
            "kills": self.slain.total(),
            "slain": self.slain[achievement.creature or 0],
            "quests": len(self.handed_in),
            "zones": len(self.visited),
            "mining": self.mining,
            "money": self.money,
            "ambushes": self.ambushes,
        }
        return measures[achievement.measure] >= achievement.amount
