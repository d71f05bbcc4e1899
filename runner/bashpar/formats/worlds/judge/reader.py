"""The judge's eyes: samples of characters, read from a game server's databases."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import ArgumentError, DBAPIError

from bashpar.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from bashpar.formats.worlds.judge import schema
from bashpar.rules.samples import Sample, Watch

_TIMEOUT_SECONDS = 10
_LEVELS = 2**8
_SKILL_VALUES = 2**16
# A refused login or grant, or an unknown database, table or column: waiting won't help.
_MYSQL_SETUP_ERRORS = {1044, 1045, 1046, 1049, 1054, 1130, 1142, 1143, 1146, 1698}
_SQLITE_SETUP_ERRORS = {"SQLITE_ERROR", "SQLITE_CANTOPEN", "SQLITE_NOTADB"}


class WorldDatabaseAwayError(UnavailableError):
    """The game's database didn't answer. The same read can succeed later."""


@dataclass(frozen=True)
class Subject:
    """A character to sample: where its run's clock stands, and the ids that its goal names."""

    play_seconds: float
    watch: Watch = field(default_factory=Watch)


class Reader(AbstractContextManager["Reader"]):
    """Reads an AzerothCore server's databases, or the built-in world's, and never writes.

    Calls block. The level table and item qualities are read once, at the first sample.

    Every method raises:
        WorldDatabaseAwayError: A database didn't answer.
        InvalidError: Its URL, login, grants or tables are wrong.
    """

    def __init__(
        self,
        characters_url: str,
        world_url: str,
        achievement_points: Mapping[int, int] | None = None,
    ) -> None:
        self._characters = _Database("characters", characters_url)
        self._world = _Database("world", world_url)
        self._points = achievement_points

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._characters.engine.dispose()
        self._world.engine.dispose()

    def find(self, name: str) -> int:
        """Return the guid of the one character with exactly this name."""
        character = schema.characters.c
        # The server blanks the name of a deleted character.
        query = sql.select(character.guid).where(character.name == name, character.name != "")
        guids: list[int] = [row.guid for row in self._characters.read(query)]
        if not guids:
            raise NotFoundError(f"no character is named {name!r}; letter case counts")
        if len(guids) > 1:
            raise ConflictError(f"{len(guids)} characters are named {name!r}; rename one")
        return guids[0]

    def shares_account(self, guid: int) -> bool:
        """Tell whether the character's account holds another."""
        own, other = schema.characters.c, schema.characters.alias().c
        query = sql.select(other.guid).where(own.guid == guid, other.account == own.account)
        return len(self._characters.read(query.limit(2))) > 1

    def sample(self, subjects: Mapping[int, Subject]) -> dict[int, Sample]:
        """Sample characters by guid, all from one snapshot. A deleted one is left out."""
        rows = self._characters.read(_sampling_query(subjects))
        return {row.guid: self._to_sample(row, subjects[row.guid]) for row in rows}

    @cached_property
    def _xp_below_level(self) -> list[int]:
        rows = self._world.read(sql.select(schema.player_xp_for_level))
        if not rows:
            raise InvalidError("the world database's player_xp_for_level is empty; import it")
        cost = {row.Level: row.Experience for row in rows}
        return list(accumulate(cost.get(level - 1, 0) for level in range(_LEVELS)))

    @cached_property
    def _quality_of_item(self) -> dict[int, int]:
        rows = self._world.read(sql.select(schema.item_template))
        return {row.entry: row.Quality for row in rows}

    def _to_sample(self, row: Any, subject: Subject) -> Sample:
        watch, quality = subject.watch, self._quality_of_item
        achievements, items = _numbers(row.achievements), _numbers(row.held)
        skills = (divmod(packed, _SKILL_VALUES) for packed in _numbers(row.skills))
        points = None
        if self._points is not None:
            points = sum(self._points.get(achievement, 0) for achievement in achievements)
        return Sample(
            play_seconds=float(subject.play_seconds),
            level=row.level,
            total_xp=self._xp_below_level[row.level] + row.xp,
            money=row.money,
            zone=row.zone,
            map=row.map,
            x=round(row.position_x, 1),
            y=round(row.position_y, 1),
            z=round(row.position_z, 1),
            online=bool(row.online),
            saved_at=row.logout_time,
            # A ghost has 1 health, and its corpse is written ahead of the next save.
            dead=bool(row.health == 0 or row.playerFlags & schema.GHOST_FLAG or row.corpses),
            deaths=row.deaths or 0,
            quest_count=row.quest_count,
            achievement_points=points,
            qualities=tuple(sorted({quality[item] for item in items if item in quality})),
            quests=tuple(sorted(_numbers(row.quests) & watch.quests)),
            achievements=tuple(sorted(achievements & watch.achievements)),
            items=tuple(sorted(items & watch.items)),
            skills=tuple(sorted(pair for pair in skills if pair[0] in watch.skills)),
        )


def _sampling_query(subjects: Mapping[int, Subject]) -> sql.Executable:
    """Build one statement for everything, because one statement sees one snapshot."""
    character = schema.characters.c
    rewarded = schema.character_queststatus_rewarded
    earned = schema.character_achievement
    progress = schema.character_achievement_progress
    skills = schema.character_skills
    inventory, instance = schema.character_inventory, schema.item_instance
    watched_quests = {quest for subject in subjects.values() for quest in subject.watch.quests}
    watched_skills = {skill for subject in subjects.values() for skill in subject.watch.skills}

    def own(table: sql.Table, value: Any, *conditions: Any) -> sql.ScalarSelect[Any]:
        query = sql.select(value).select_from(table)
        return query.where(table.c.guid == character.guid, *conditions).scalar_subquery()

    count, listed = sql.func.count, sql.func.group_concat
    handed_in = rewarded.c.active == 1
    is_deaths = progress.c.criteria == schema.DEATHS_CRITERIA
    skill_and_value = skills.c.skill * _SKILL_VALUES + skills.c.value
    # An item's owner_guid would also admit mail, auctions and guild banks.
    is_held = instance.c.guid == inventory.c.item
    facts = {
        "corpses": own(schema.corpse, count()),
        "deaths": own(progress, progress.c.counter, is_deaths),
        "quest_count": own(rewarded, count(), handed_in),
        "quests": own(
            rewarded, listed(rewarded.c.quest), handed_in, rewarded.c.quest.in_(watched_quests)
        ),
        "achievements": own(earned, listed(earned.c.achievement)),
        "skills": own(skills, listed(skill_and_value), skills.c.skill.in_(watched_skills)),
        "held": own(inventory, listed(instance.c.itemEntry), is_held),
    }
    columns = (fact.label(name) for name, fact in facts.items())
    return sql.select(schema.characters, *columns).where(character.guid.in_(list(subjects)))


def _numbers(listed: str | None) -> set[int]:
    return set(map(int, listed.split(","))) if listed else set()


class _Database:
    def __init__(self, role: str, url: str) -> None:
        try:
            parsed = sql.make_url(url)
        except (ArgumentError, ValueError):
            # The text is left out of the message, because it may hold a password.
            parsed = sql.URL.create("unknown")
        if parsed.get_backend_name() in ("mysql", "mariadb"):
            self.engine = _mysql_engine(parsed)
        elif parsed.get_backend_name() == "sqlite" and parsed.database:
            self.engine = _sqlite_engine(Path(parsed.database))
        else:
            raise InvalidError(
                f"the URL of the {role} database must be "
                "mysql://USER:PASSWORD@HOST:PORT/NAME or sqlite:///PATH"
            )
        self._name = f"the {role} database ({parsed.set(query={}).render_as_string()})"

    def read(self, query: sql.Executable) -> Sequence[Any]:
        """Run the query in a transaction of its own, so that it sees the latest saves."""
        try:
            with self.engine.connect() as connection:
                return connection.execute(query).all()
        except DBAPIError as error:
            if _is_setup_error(error.orig):
                raise InvalidError(
                    f"{self._name} can't be read: {error.orig}; check the URL, and that its user "
                    "may SELECT from AzerothCore's tables"
                ) from None
            raise WorldDatabaseAwayError(f"{self._name} is away: {error.orig}") from None


def _is_setup_error(error: BaseException | None) -> bool:
    if isinstance(error, sqlite3.Error):
        return error.sqlite_errorname in _SQLITE_SETUP_ERRORS
    return bool(error and error.args and error.args[0] in _MYSQL_SETUP_ERRORS)


def _sqlite_engine(path: Path) -> sql.Engine:
    options = {"mode": "ro", "uri": "true"}
    url = sql.URL.create("sqlite", database=path.absolute().as_uri(), query=options)
    return sql.create_engine(url, connect_args={"timeout": _TIMEOUT_SECONDS})


def _mysql_engine(url: sql.URL) -> sql.Engine:
    timeouts = {f"{step}_timeout": _TIMEOUT_SECONDS for step in ("connect", "read", "write")}
    try:
        engine = sql.create_engine(
            url.set(drivername="mysql+pymysql"), pool_pre_ping=True, connect_args=timeouts
        )
    except ModuleNotFoundError:
        raise InvalidError("reading MySQL needs its driver; install bashpar[mysql]") from None

    @sql.event.listens_for(engine, "connect")
    def prepare_session(connection: DBAPIConnection, _: object) -> None:
        cursor = connection.cursor()
        cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        # MySQL cuts a list at 1,024 bytes by default, with no error.
        cursor.execute("SET SESSION group_concat_max_len = 1048576")
        cursor.close()

    return engine
