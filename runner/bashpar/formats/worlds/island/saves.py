"""Saving characters to AzerothCore's tables, in one SQLite file for all live runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sql

from bashpar.formats.worlds.judge import schema
from bashpar.formats.worlds.judge.reader import Reader

_SLOTS_A_CHARACTER = 64


class Catalogue(msgspec.Struct):
    """What the judge must know of a game, by item, by level and by achievement."""

    qualities: dict[int, int]
    xp_to_leave: dict[int, int]
    achievement_points: dict[int, int]


class Save(msgspec.Struct):
    level: int
    xp: int
    money: int
    health: int
    deaths: int
    map: int
    zone: int
    x: float
    y: float
    skills: list[tuple[int, int]]
    quests: list[int]
    achievements: list[int]
    items: list[tuple[int, int, int]]
    """Slot, entry and count."""


class Saves:
    """The built-in world's database. It starts empty, since a game rebuilds from its calls.

    Calls block.
    """

    def __init__(self, path: Path, catalogue: Catalogue) -> None:
        url = sql.URL.create("sqlite", database=str(path))
        engine = self._engine = sql.create_engine(url)
        sql.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = OFF"))
        with engine.begin() as connection:
            schema.CHARACTERS_DATABASE.create_all(connection)
            schema.WORLD_DATABASE.create_all(connection)
            qualities = [{"entry": id, "Quality": n} for id, n in catalogue.qualities.items()]
            connection.execute(schema.item_template.insert(), qualities)
            costs = [{"Level": n, "Experience": xp} for n, xp in catalogue.xp_to_leave.items()]
            connection.execute(schema.player_xp_for_level.insert(), costs)
        points = catalogue.achievement_points
        self.reader = Reader(url.render_as_string(), url.render_as_string(), points)

    def close(self) -> None:
        self.reader.close()
        self._engine.dispose()

    def write(self, saves: Mapping[int, tuple[Save, float]]) -> None:
        """Replace these characters, by guid and as of these game seconds, in one transaction."""
        rows = defaultdict(list)
        for guid, (save, seconds) in saves.items():
            for table, row in _rows(guid, save, seconds):
                rows[table].append(row)
        with self._engine.begin() as connection:
            _delete(connection, saves)
            for table, batch in rows.items():
                connection.execute(table.insert(), batch)

    def remove(self, guid: int) -> None:
        with self._engine.begin() as connection:
            _delete(connection, [guid])


def _delete(connection: sql.Connection, guids: Collection[int]) -> None:
    inventory = schema.character_inventory.c
    held = sql.select(inventory.item).where(inventory.guid.in_(list(guids)))
    connection.execute(schema.item_instance.delete().where(schema.item_instance.c.guid.in_(held)))
    for table in schema.CHARACTERS_DATABASE.tables.values():
        if table is not schema.item_instance:
            connection.execute(table.delete().where(table.c.guid.in_(list(guids))))


def _rows(guid: int, you: Save, seconds: float) -> Iterator[tuple[sql.Table, dict[str, Any]]]:
    own = {"guid": guid}
    place = {"map": you.map, "zone": you.zone, "position_x": you.x, "position_y": you.y}
    standing = {"level": you.level, "xp": you.xp, "money": you.money, "health": you.health}
    presence = {"online": 1, "logout_time": int(seconds)}
    yield schema.characters, own | {"name": f"Player{guid}"} | place | standing | presence
    for skill, value in you.skills:
        yield schema.character_skills, own | {"skill": skill, "value": value}
    deaths = {"criteria": schema.DEATHS_CRITERIA, "counter": you.deaths}
    yield schema.character_achievement_progress, own | deaths
    for quest in you.quests:
        yield schema.character_queststatus_rewarded, own | {"quest": quest}
    for achievement in you.achievements:
        yield schema.character_achievement, own | {"achievement": achievement}
    for slot, entry, count in you.items:
        item = guid * _SLOTS_A_CHARACTER + slot
        yield schema.character_inventory, own | {"slot": slot, "item": item}
        instance = {"guid": item, "itemEntry": entry, "owner_guid": guid, "count": count}
        yield schema.item_instance, instance
