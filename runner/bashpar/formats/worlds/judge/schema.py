"""The AzerothCore tables and columns that the judge reads.

On MySQL each column has the game server's own type. The same tables create on SQLite, where the
built-in world saves, so one judge reads both. A real server has more columns; none is touched.
"""

from typing import Any

from sqlalchemy import Column, Float, Integer, MetaData, String, Table, UniqueConstraint, text
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

GHOST_FLAG = 0x10
"""The bit of `playerFlags` that is set from releasing the spirit until revival."""
DEATHS_CRITERIA = 111
"""The row of `character_achievement_progress` that counts a character's deaths."""

_MYSQL = ("mysql", "mariadb")
_TINY = Integer().with_variant(mysql.TINYINT(unsigned=True), *_MYSQL)
_SMALL = Integer().with_variant(mysql.SMALLINT(unsigned=True), *_MYSQL)
_INT = Integer().with_variant(mysql.INTEGER(unsigned=True), *_MYSQL)
_NAME = String(12).with_variant(mysql.VARCHAR(12, collation="utf8mb4_bin"), *_MYSQL)


def _key(name: str, kind: TypeEngine[int] = _INT) -> Column[int]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _number(name: str, kind: TypeEngine[int] = _INT, default: int = 0) -> Column[int]:
    return Column(name, kind, nullable=False, server_default=text(str(default)))


CHARACTERS_DATABASE = MetaData()
WORLD_DATABASE = MetaData()


def _by_guid(name: str, *columns: Column[Any]) -> Table:
    """Declare a table of the characters database whose key begins with a guid."""
    return Table(name, CHARACTERS_DATABASE, _key("guid"), *columns)


characters = _by_guid(
    "characters",
    _number("account"),
    Column("name", _NAME, nullable=False, index=True),
    _number("level", _TINY),
    _number("xp"),
    _number("money"),
    _number("playerFlags"),
    *(Column(f"position_{axis}", Float, nullable=False, server_default="0") for axis in "xyz"),
    _number("map", _SMALL),
    _number("zone", _SMALL),
    _number("online", _TINY),
    _number("logout_time"),
    _number("health"),
)

character_queststatus_rewarded = _by_guid(
    "character_queststatus_rewarded", _key("quest"), _number("active", _TINY, default=1)
)

character_achievement = _by_guid(
    "character_achievement", _key("achievement", _SMALL), _number("date")
)

character_achievement_progress = _by_guid(
    "character_achievement_progress", _key("criteria", _SMALL), _number("counter"), _number("date")
)

character_skills = _by_guid(
    "character_skills", _key("skill", _SMALL), _number("value", _SMALL), _number("max", _SMALL)
)

character_inventory = Table(
    "character_inventory",
    CHARACTERS_DATABASE,
    _number("guid"),
    _number("bag"),
    _number("slot", _TINY),
    _key("item"),
    UniqueConstraint("guid", "bag", "slot"),
)

item_instance = _by_guid(
    "item_instance",
    Column("itemEntry", _INT, server_default=text("0")),
    _number("owner_guid"),
    _number("count", default=1),
)

corpse = _by_guid("corpse", _number("time"))

item_template = Table("item_template", WORLD_DATABASE, _key("entry"), _number("Quality", _TINY))

player_xp_for_level = Table(
    "player_xp_for_level", WORLD_DATABASE, _key("Level", _TINY), _number("Experience")
)
