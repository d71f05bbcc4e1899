"""The island's zones and what lives in them, before a seed varies the numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

from bashpar.formats.worlds.island.engine import items

MAP = 0
MINING = 186


@dataclass(frozen=True)
class Danger:
    """A creature that may land a few blows on someone who is busy with something else."""

    creature: int
    percent: int
    most_blows: int


@dataclass(frozen=True)
class Vein:
    ore: int
    skill_needed: int
    teaches_until: int
    danger: Danger | None = None


@dataclass(frozen=True)
class Zone:
    id: int
    name: str
    x: int
    y: int
    shop: tuple[int, ...] = ()
    vein: Vein | None = None

    @property
    def town(self) -> bool:
        return bool(self.shop)


@dataclass(frozen=True)
class Way:
    """A road or, with a danger, a trail. Both run in either direction."""

    ends: tuple[int, int]
    seconds: int
    danger: Danger | None = None


@dataclass(frozen=True)
class Creature:
    id: int
    name: str
    zone: int
    level: int
    elite: bool
    health: int
    damage: int

    @property
    def tier(self) -> int:
        """The tier of what it drops."""
        return min((self.level - 1) // 5, items.TIERS[-1])


def _shop(tier: int) -> tuple[int, ...]:
    qualities = (items.COMMON, items.UNCOMMON)
    gear = (items.gear_entry(tier, slot, quality) for slot in items.SLOTS for quality in qualities)
    return (items.TONIC, *gear)


def _creature(id: int, name: str, zone: int, level: int, *, elite: bool = False) -> Creature:
    health = (22 + 14 * level) * (2 if elite else 1)
    return Creature(id, name, zone, level, elite, health, damage=4 + 2 * level)


ZONES: Mapping[int, Zone] = {
    zone.id: zone
    for zone in (
        Zone(1, "Harrow Quay", 0, 0, shop=_shop(0)),
        Zone(2, "Millmeadow", 200, 100),
        Zone(3, "Gorse Downs", 300, -150, vein=Vein(items.BOG_IRON, 1, 50)),
        Zone(4, "Lantern Cross", 550, 0, shop=_shop(1)),
        Zone(5, "Slate Quarry", 600, 250, vein=Vein(items.BLUE_SLATE, 25, 100, Danger(106, 25, 3))),
        Zone(6, "Sallow Fen", 700, -250),
        Zone(7, "Blackpine Wood", 900, 50),
        Zone(8, "Highwatch", 1050, 300, shop=_shop(2)),
        Zone(9, "Cinder Pass", 1250, 50, vein=Vein(items.EMBER_GLASS, 75, 150, Danger(113, 30, 3))),
        Zone(10, "Drowned Belfry", 1150, -300),
    )
}

# Every way takes over 15 seconds on any seed, and a traveller counts as being where they set out
# from, so a judge at the usual interval misses no zone that they pass through.
ROADS = (
    Way((1, 2), 26),
    Way((2, 3), 30),
    Way((3, 4), 32),
    Way((4, 5), 28),
    Way((4, 6), 32),
    Way((5, 7), 38),
    Way((6, 7), 36),
    Way((7, 8), 34),
    Way((8, 9), 32),
    Way((9, 10), 38),
)
TRAILS = (
    Way((1, 3), 20, Danger(103, 50, 4)),
    Way((2, 5), 22, Danger(107, 50, 4)),
    Way((3, 6), 20, Danger(108, 50, 4)),
    Way((4, 7), 22, Danger(111, 50, 4)),
    Way((5, 8), 24, Danger(112, 50, 4)),
    Way((7, 9), 20, Danger(113, 50, 4)),
    Way((6, 10), 24, Danger(115, 50, 4)),
)

CREATURES = (
    _creature(101, "Grain rat", 2, 1),
    _creature(102, "Hedge boar", 2, 2),
    _creature(103, "Gorse adder", 3, 3),
    _creature(104, "Downs footpad", 3, 4),
    _creature(105, "Old Tusker", 3, 4, elite=True),
    _creature(106, "Slate beetle", 5, 5),
    _creature(107, "Quarry squatter", 5, 6),
    _creature(108, "Fen leech", 6, 7),
    _creature(109, "Marsh wisp", 6, 8),
    _creature(110, "Mother Heron", 6, 8, elite=True),
    _creature(111, "Pine wolf", 7, 9),
    _creature(112, "Charcoal bandit", 7, 11),
    _creature(113, "Ash hound", 9, 13),
    _creature(114, "Cinder golem", 9, 15),
    _creature(115, "Drowned ringer", 10, 16),
    _creature(116, "The Bellwarden", 10, 14, elite=True),
)
