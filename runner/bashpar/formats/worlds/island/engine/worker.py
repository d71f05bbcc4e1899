"""What the manager calls in the game's sandbox. Each function takes and returns packed bytes.

A later manager plays a season's pinned copy through these two, so their formats can only grow.
"""

import pickle
import traceback
from dataclasses import asdict, fields
from typing import Any

from bashpar.formats.worlds.island.engine.actions import ACTIONS
from bashpar.formats.worlds.island.engine.arguments import input_schema
from bashpar.formats.worlds.island.engine.character import LEVEL_CAP, Character, xp_to_leave
from bashpar.formats.worlds.island.engine.deeds import ACHIEVEMENTS
from bashpar.formats.worlds.island.engine.game import Game
from bashpar.formats.worlds.island.engine.geography import MAP, MINING, ZONES
from bashpar.formats.worlds.island.engine.items import ITEMS
from bashpar.kit.packing import pack, unpack

_HOW_TO_PLAY = (
    "You play one character on a small island. Start with `look`; `atlas` lists every zone, "
    "creature, quest, item and achievement with its id. An action takes game seconds and answers "
    "in JSON when it is over; actions sent together run in turn. Creatures attack only in a fight "
    "or an ambush, so standing still is safe."
)
_WORN_SLOTS = {"armour": 4, "weapon": 15}
_FIRST_BACKPACK_SLOT = 23


def describe(_: bytes) -> bytes:
    tools = [
        {
            "name": name,
            "description": each.description(),
            "input_schema": input_schema(fields(each)),
        }
        for name, each in ACTIONS.items()
    ]
    catalogue = {
        "qualities": {item.id: item.quality for item in ITEMS.values()},
        "xp_to_leave": {level: xp_to_leave(level) for level in range(1, LEVEL_CAP)},
        "achievement_points": {id: each.points for id, each in ACHIEVEMENTS.items()},
    }
    return pack({"how_to_play": _HOW_TO_PLAY, "tools": tools, "catalogue": catalogue})


def play(packed: bytes) -> bytes:
    """Make the timed calls, going on from the state that the last `play` returned, if any.

    Return a reply to each, and the character as it will be at each new moment.
    """
    request, state = unpack(packed)
    game = Game(request["seed"], **request["character"])
    moments = [] if state else list(game.timeline)
    if state:
        game.timeline = pickle.loads(state)
    replies = []
    for tool, args, now in request["calls"]:
        last = game.timeline[-1]
        try:
            replies.append(asdict(game.act(tool, args, now)))
        except Exception:
            # An action changes nothing until it is through, so the game can go on.
            replies.append({"body": {}, "ready_at": now, "crash": traceback.format_exc(limit=-3)})
        if game.timeline[-1] is not last:
            moments.append(game.timeline[-1])
        game.character_at(now)
    saves = [(at, save_of(you)) for at, you in moments]
    return pack({"replies": replies, "moments": saves}, [pickle.dumps(game.timeline)])


def save_of(you: Character) -> dict[str, Any]:
    """Return what a game server would save of the character."""
    zone = ZONES[you.zone]
    worn = [(_WORN_SLOTS[slot], (entry, 1)) for slot, entry in you.worn.items()]
    held = (*worn, *enumerate(you.bag.items(), _FIRST_BACKPACK_SLOT))
    return {
        **{name: getattr(you, name) for name in ("level", "xp", "money", "health", "deaths")},
        "map": MAP,
        "zone": zone.id,
        "x": zone.x,
        "y": zone.y,
        "skills": [(MINING, you.mining)],
        "quests": sorted(you.handed_in),
        "achievements": sorted(you.achievements),
        "items": [(slot, entry, count) for slot, (entry, count) in held],
    }
