"""Saving characters to AzerothCore's tables, in one SQLite file for all live runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql

from bashpar.worlds import schema
from bashpar.worlds.builtin.character import LEVEL_CAP, Character, xp_to_leave
from bashpar.worlds.builtin.deeds import ACHIEVEMENTS
from bashpar.worlds.builtin.geography import MAP, MINING, ZONES
from bashpar.worlds.builtin.items import ITEMS
from bashpar.worlds.reader import Reader

_WORN_SLOTS = {"armour": 4, "weapon": 15}
_FIRST_BACKPACK_SLOT = 23
_SLOTS_A_CHARACTER = 64


class Save(NamedTuple):
    character: Character
    game_seconds: float


class Saves:
    """The built-in world's database. It starts empty, since a game rebuilds from its calls.

    Calls block.
    """

    def __init__(self, path: Path) -> None:
        url = sql.URL.create("sqlite", database=str(path))
        self._engine = sql.create_engine(url)
        sql.event.listen(self._engine, "connect", _skip_syncing)
        with self._engine.begin() as connection:
            schema.CHARACTERS_DATABASE.create_all(connection)
            schema.WORLD_DATABASE.create_all(connection)
            qualities = [{"entry": item.id, "Quality": item.quality} for item in ITEMS.values()]
            connection.execute(schema.item_template.insert(), qualities)
            costs = [{"Level": n, "Experience": xp_to_leave(n)} for n in range(1, LEVEL_CAP)]
            connection.execute(schema.player_xp_for_level.insert(), costs)
        points = {id: achievement.points for id, achievement in ACHIEVEMENTS.items()}
        self.reader = Reader(url.render_as_string(), url.render_as_string(), points)

    def close(self) -> None:
        self.reader.close()
        self._engine.dispose()

    def write(self, saves: Mapping[int, Save]) -> None:
        """Replace these characters, by guid, in one transaction."""
        rows = defaultdict(list)
        for guid, save in saves.items():
            for table, row in _rows(guid, save):
                rows[table].append(row)
        with self._engine.begin() as connection:
            _delete(connection, saves)
            for table, batch in rows.items():
                connection.execute(table.insert(), batch)

    def remove(self, guid: int) -> None:
        with self._engine.begin() as connection:
            _delete(connection, [guid])


def _skip_syncing(connection: Any, _: object) -> None:
    connection.execute("PRAGMA synchronous = OFF")


def _delete(connection: sql.Connection, guids: Collection[int]) -> None:
    inventory = schema.character_inventory.c
    held = sql.select(inventory.item).where(inventory.guid.in_(list(guids)))
    connection.execute(schema.item_instance.delete().where(schema.item_instance.c.guid.in_(held)))
    for table in schema.CHARACTERS_DATABASE.tables.values():
        if table is not schema.item_instance:
            connection.execute(table.delete().where(table.c.guid.in_(list(guids))))


def _rows(guid: int, save: Save) -> Iterator[tuple[sql.Table, dict[str, Any]]]:
    you, zone, own = save.character, ZONES[save.character.zone], {"guid": guid}
    place = {"map": MAP, "zone": zone.id, "position_x": zone.x, "position_y": zone.y}
    standing = {"level": you.level, "xp": you.xp, "money": you.money, "health": you.health}
    presence = {"online": 1, "logout_time": int(save.game_seconds)}
    yield schema.characters, own | {"name": f"Player{guid}"} | place | standing | presence
    yield schema.character_skills, own | {"skill": MINING, "value": you.mining}
    deaths = {"criteria": schema.DEATHS_CRITERIA, "counter": you.deaths}
    yield schema.character_achievement_progress, own | deaths
    for quest in you.handed_in:
        yield schema.character_queststatus_rewarded, own | {"quest": quest}
    for achievement in you.achievements:
        yield schema.character_achievement, own | {"achievement": achievement}
    worn = [(_WORN_SLOTS[slot], (entry, 1)) for slot, entry in you.worn.items()]
    for slot, (entry, count) in (*worn, *enumerate(you.bag.items(), _FIRST_BACKPACK_SLOT)):
        item = guid * _SLOTS_A_CHARACTER + slot
        yield schema.character_inventory, own | {"slot": slot, "item": item}
        instance = {"guid": item, "itemEntry": entry, "owner_guid": guid, "count": count}
        yield schema.item_instance, instance
