"""What a task may ask of the built-in world, so that an impossible one is refused when read."""

from collections.abc import Collection, Iterable

from bashpar.errors import InvalidError
from bashpar.formats.worlds.island.engine.character import LEVEL_CAP, Character
from bashpar.formats.worlds.island.engine.deeds import ACHIEVEMENTS, QUESTS
from bashpar.formats.worlds.island.engine.game import FIRST_TOWN, Game
from bashpar.formats.worlds.island.engine.geography import MAP, MINING, ZONES
from bashpar.formats.worlds.island.engine.items import EPIC, ITEMS
from bashpar.rules.goals import Goal, parse_goal
from bashpar.rules.samples import Sample
from bashpar.rules.world_result import Checkpoint, Tally, WorldRules


def check(rules: WorldRules, start: dict[str, int]) -> None:
    """Raise InvalidError unless the goal can be met, and isn't met at the start."""
    _check_goal(parse_goal(rules.goal))
    _check_checkpoints(rules.checkpoints)
    _need_known("zone", start.get("zone", FIRST_TOWN), ZONES)
    if start.get("level", 1) > LEVEL_CAP:
        raise InvalidError(f"the built-in world's levels go no higher than {LEVEL_CAP}")
    Tally(rules, starting_sample(Game("", **start).character_at(0)))


def _check_goal(goal: Goal) -> None:
    ids: dict[str, Collection[int]] = {
        "zone": ZONES,
        "quest": [quest.id for quest in QUESTS],
        "achievement": ACHIEVEMENTS,
        "item": ITEMS,
        "skill": [MINING],
    }
    most = {
        "level": LEVEL_CAP,
        "quests": len(QUESTS),
        "achpoints": sum(achievement.points for achievement in ACHIEVEMENTS.values()),
        "quality": EPIC,
        "skill": max(zone.vein.teaches_until for zone in ZONES.values() if zone.vein),
    }
    if goal.id is not None:
        _need_known(goal.kind, goal.id, ids[goal.kind])
    if goal.kind in most and (goal.amount or 0) > most[goal.kind]:
        raise InvalidError(f"goal {goal}: the built-in world goes no higher than {most[goal.kind]}")


def _check_checkpoints(checkpoints: Iterable[Checkpoint]) -> None:
    stops = [Sample(0, zone=zone.id, map=MAP, x=zone.x, y=zone.y) for zone in ZONES.values()]
    for checkpoint in checkpoints:
        if not any(checkpoint.reached_by(stop) for stop in stops):
            zones = ", ".join(f"{zone.id} at ({zone.x}, {zone.y})" for zone in ZONES.values())
            raise InvalidError(
                f"checkpoint {checkpoint.name!r} holds no zone of the built-in world, "
                f"which are on map {MAP}: {zones}"
            )


def starting_sample(you: Character) -> Sample:
    """Return what the judge would see of a new character, without the cost of a database."""
    zone = ZONES[you.zone]
    return Sample(
        0,
        level=you.level,
        money=you.money,
        zone=zone.id,
        map=MAP,
        x=zone.x,
        y=zone.y,
        achievement_points=sum(ACHIEVEMENTS[id].points for id in you.achievements),
        achievements=tuple(you.achievements),
        skills=((MINING, you.mining),),
    )


def _need_known(kind: str, id: int, known: Collection[int]) -> None:
    if id not in known:
        choices = ", ".join(map(str, sorted(known)))
        raise InvalidError(f"the built-in world has no {kind} {id}; choose from {choices}")
