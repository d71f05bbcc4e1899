"""What a player is shown: the character, the surroundings and the atlas, as JSON values."""

from dataclasses import asdict
from typing import Any, Literal

from bashpar.formats.worlds.island.engine import combat
from bashpar.formats.worlds.island.engine.action_context import ActionContext
from bashpar.formats.worlds.island.engine.character import LEVEL_CAP, Character, xp_to_leave
from bashpar.formats.worlds.island.engine.deeds import ACHIEVEMENTS, Quest
from bashpar.formats.worlds.island.engine.geography import ZONES, Creature, Zone
from bashpar.formats.worlds.island.engine.items import ITEMS

Topic = Literal["zones", "creatures", "quests", "items", "achievements"]
View = dict[str, Any]


def vitals(you: Character) -> View:
    """The few numbers that every reply carries."""
    return {
        "zone": you.zone,
        "level": you.level,
        "xp": you.xp,
        "xp_to_leave_level": xp_to_leave(you.level) if you.level < LEVEL_CAP else None,
        "health": you.health,
        "max_health": you.max_health,
        "attack": you.attack,
        "armour": you.power("armour"),
        "money": you.money,
        "mining": you.mining,
    }


def surroundings(turn: ActionContext) -> View:
    you, island = turn.you, turn.island
    return {
        "here": _zone(turn, turn.here),
        "creatures": [_creature(turn, c) for c in island.creatures.values() if c.zone == you.zone],
        "quests_offered": [_quest(quest) for quest in offered_quests(turn).values()],
        "quests_open": [
            _quest(island.quests[id]) | {"still_needed": you.still_needed(island.quests[id])}
            for id in you.accepted
        ],
        "quests_done": sorted(you.handed_in),
        "bag": [_item(entry) | {"count": count} for entry, count in sorted(you.bag.items())],
        "worn": [_item(entry) for entry in you.worn.values()],
        "visited": sorted(you.visited),
        "achievements": sorted(you.achievements),
    }


def atlas(turn: ActionContext, topic: Topic) -> list[View]:
    match topic:
        case "zones":
            return [_zone(turn, zone) for zone in ZONES.values()]
        case "creatures":
            return [_creature(turn, creature) for creature in turn.island.creatures.values()]
        case "quests":
            return [_quest(quest) for quest in turn.island.quests.values()]
        case "items":
            return [_item(entry) for entry in ITEMS]
        case "achievements":
            return [_fields(achievement) for achievement in ACHIEVEMENTS.values()]


def offered_quests(turn: ActionContext) -> dict[int, Quest]:
    you = turn.you
    return {
        id: quest
        for id, quest in turn.island.quests.items()
        if quest.town == you.zone
        and quest.level <= you.level
        and (quest.after is None or quest.after in you.handed_in)
        and id not in you.accepted
        and id not in you.handed_in
    }


def _zone(turn: ActionContext, zone: Zone) -> View:
    view: View = {"id": zone.id, "name": zone.name, "x": zone.x, "y": zone.y, "town": zone.town}
    view["ways"] = [
        {"to": to, "seconds": way.seconds} | ({"danger": asdict(way.danger)} if way.danger else {})
        for to, way in sorted(turn.island.ways_from(zone.id).items())
    ]
    if zone.shop:
        view["shop"] = [_item(entry) | {"price": ITEMS[entry].price} for entry in zone.shop]
    if zone.vein:
        view["vein"] = _fields(zone.vein)
    return view


def _creature(turn: ActionContext, creature: Creature) -> View:
    view = _fields(creature) | {"xp": combat.kill_xp(creature, turn.you.level)}
    if away := combat.seconds_away(turn, creature):
        view["back_in_seconds"] = away
    return view


def _quest(quest: Quest) -> View:
    return _fields(quest) | {"hand_in_at": quest.hand_in_at}


def _item(entry: int) -> View:
    return _fields(ITEMS[entry])


def _fields(record: Any) -> View:
    return {name: value for name, value in asdict(record).items() if value is not None}
