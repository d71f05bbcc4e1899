"""Quests and achievements. Their ids are the same on every seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from bashpar.formats.worlds.island.engine import items


@dataclass(frozen=True)
class Quest:
    id: int
    title: str
    town: int
    """Where it is accepted and, unless it is a delivery, handed in."""
    level: int
    kind: Literal["slay", "bring", "deliver"]
    target: int
    """The creature to slay, the item to bring or the town to deliver to."""
    count: int
    xp: int
    money: int
    item: int | None = None
    after: int | None = None
    """The quest that must be handed in first."""

    @property
    def hand_in_at(self) -> int:
        return self.target if self.kind == "deliver" else self.town


Measure = Literal["level", "kills", "slain", "quests", "zones", "mining", "money", "ambushes"]


@dataclass(frozen=True)
class Achievement:
    id: int
    title: str
    description: str
    points: int
    measure: Measure
    amount: int
    creature: int | None = None


_BILLHOOK = items.gear_entry(0, "weapon", items.UNCOMMON)
_JERKIN = items.gear_entry(0, "armour", items.UNCOMMON)
_FALCHION = items.gear_entry(1, "weapon", items.RARE)
_PLATE = items.gear_entry(2, "armour", items.RARE)

QUESTS = (
    Quest(201, "Rats in the grain", 1, 1, "slay", 101, 4, 150, 30),
    Quest(202, "Broken hedges", 1, 1, "slay", 102, 4, 220, 45, _BILLHOOK),
    Quest(203, "The harbour post", 1, 1, "deliver", 4, 0, 200, 40),
    Quest(204, "Iron for anchors", 1, 1, "bring", items.BOG_IRON, 6, 260, 90),
    Quest(205, "Adders on the path", 4, 2, "slay", 103, 5, 340, 70, _JERKIN),
    Quest(206, "Stand and deliver", 4, 3, "slay", 104, 5, 420, 90),
    Quest(207, "Old Tusker's last day", 4, 4, "slay", 105, 1, 600, 150, items.WARDENS_LANTERN, 206),
    Quest(208, "Beetles in the slate", 4, 4, "slay", 106, 6, 560, 120),
    Quest(209, "A roof before winter", 4, 4, "bring", items.BLUE_SLATE, 8, 700, 260),
    Quest(210, "Draining the fen", 4, 6, "slay", 108, 6, 800, 170),
    Quest(211, "The heron's toll", 4, 8, "slay", 110, 1, 1300, 300, _FALCHION, 210),
    Quest(212, "Oil for the beacon", 4, 5, "deliver", 8, 0, 500, 110, after=203),
    Quest(213, "Wolves at the wall", 8, 8, "slay", 111, 7, 1200, 240),
    Quest(214, "Smoke in the pines", 8, 10, "slay", 112, 7, 1600, 320, after=213),
    Quest(215, "A lens for the beacon", 8, 11, "bring", items.EMBER_GLASS, 8, 2000, 650),
    Quest(216, "Hounds of the pass", 8, 12, "slay", 113, 8, 2200, 420, _PLATE),
    Quest(217, "Silence the bell", 8, 14, "slay", 116, 1, 4000, 1000, after=216),
)

ACHIEVEMENTS: Mapping[int, Achievement] = {
    achievement.id: achievement
    for achievement in (
        Achievement(301, "First blood", "Slay a creature.", 5, "kills", 1),
        Achievement(302, "Pest control", "Slay 25 creatures.", 10, "kills", 25),
        Achievement(303, "Finding your feet", "Reach level 5.", 10, "level", 5),
        Achievement(304, "Old hand", "Reach level 10.", 20, "level", 10),
        Achievement(305, "Errand runner", "Hand in 3 quests.", 10, "quests", 3),
        Achievement(306, "Pillar of the parish", "Hand in 10 quests.", 20, "quests", 10),
        Achievement(307, "Rambler", "Visit 5 zones.", 5, "zones", 5),
        Achievement(308, "Coast to coast", "Visit all 10 zones.", 15, "zones", 10),
        Achievement(309, "Blistered palms", "Reach 50 in mining.", 10, "mining", 50),
        Achievement(310, "Heavy purse", "Hold 1000 copper.", 10, "money", 1000),
        Achievement(311, "Close shave", "Live through 3 ambushes.", 10, "ambushes", 3),
        Achievement(312, "Bacon", "Slay Old Tusker.", 15, "slain", 1, creature=105),
        Achievement(313, "Still waters", "Slay Mother Heron.", 20, "slain", 1, creature=110),
        Achievement(314, "The last peal", "Slay The Bellwarden.", 40, "slain", 1, creature=116),
    )
}
