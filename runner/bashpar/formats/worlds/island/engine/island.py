"""One seed's island: the same places and ids, with its own trails, distances and creatures."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bashpar.formats.worlds.island.engine.deeds import QUESTS, Quest
from bashpar.formats.worlds.island.engine.geography import CREATURES, ROADS, TRAILS, Creature, Way
from bashpar.kit import Dice

_OPEN_TRAILS = 5


@dataclass(frozen=True)
class Island:
    ways: tuple[Way, ...]
    creatures: Mapping[int, Creature]
    quests: Mapping[int, Quest]

    def ways_from(self, zone: int) -> dict[int, Way]:
        """Return each way out of the zone, by the zone that it leads to."""
        return {sum(way.ends) - zone: way for way in self.ways if zone in way.ends}


def generate_island(dice: Dice) -> Island:
    ways = (*ROADS, *dice.sample(TRAILS, _OPEN_TRAILS))
    return Island(
        ways=tuple(_vary_way(way, dice) for way in ways),
        creatures={creature.id: _vary_creature(creature, dice) for creature in CREATURES},
        quests={quest.id: _vary_quest(quest, dice) for quest in QUESTS},
    )


def vary(amount: int, percent: int, dice: Dice) -> int:
    """Return the amount, up or down by at most the percentage, as a whole number."""
    return (amount * dice.between(100 - percent, 100 + percent) + 50) // 100


def _vary_way(way: Way, dice: Dice) -> Way:
    danger = way.danger and replace(way.danger, percent=vary(way.danger.percent, 40, dice))
    return replace(way, seconds=vary(way.seconds, 15, dice), danger=danger)


def _vary_creature(creature: Creature, dice: Dice) -> Creature:
    health, damage = vary(creature.health, 12, dice), vary(creature.damage, 12, dice)
    return replace(creature, health=health, damage=damage)


def _vary_quest(quest: Quest, dice: Dice) -> Quest:
    return replace(quest, count=vary(quest.count, 25, dice), xp=vary(quest.xp, 10, dice))
