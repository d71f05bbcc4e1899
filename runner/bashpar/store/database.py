"""Opens SQLite or PostgreSQL, migrates it, and hands out sessions."""

import os
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, inspect, make_url, text
from sqlmodel import Session, select
from sqlmodel.sql.expression import SelectOfScalar

from bashpar.errors import InvalidError, UnavailableError
from bashpar.store.tables.core import InstallationRow

P = ParamSpec("P")
T = TypeVar("T")

SQLITE_FILE = "bashpar.db"
_MIGRATIONS = Path(__file__).parent / "migrations/versions"
_WRITE_LOCK = 0xBA5B
_BUSY_S = 30
_TOO_BUSY = "the database is too busy; try again"


class Database:
    """Sessions block, so async code uses them through `asyncio.to_thread`."""

    def __init__(self, home: Path, url: str | None = None, *, read_only: bool = False) -> None:
        self.engine = open_engine(home, url)
        self.is_sqlite = url is None
        self.writing = threading.Lock()
        """This process's writers queue here. SQLite would have them poll, with long sleeps."""
        if not read_only:
            self._set_up()
        elif self.is_sqlite:
            event.listen(self.engine, "connect", lambda db, _: db.execute("PRAGMA query_only = ON"))
        else:
            self.engine.update_execution_options(postgresql_readonly=True)
        (self.installation,) = self.all(select(InstallationRow))

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Rows stay readable after the session ends."""
        try:
            with Session(self.engine, expire_on_commit=False) as session:
                yield session
        except (exc.OperationalError, exc.InterfaceError) as error:
            raise UnavailableError(f"the database is unavailable: {error.orig}") from None
        except exc.TimeoutError:
            raise UnavailableError(_TOO_BUSY) from None

    def query(self, read: Callable[Concatenate[Session, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Make one read in a session of its own. Its result can't be a stream."""
        with self.read() as session:
            return read(session, *args, **kw)

    def get(self, table: type[T], key: object) -> T | None:
        return self.query(lambda session: session.get(table, key))

    def all(self, rows: SelectOfScalar[T]) -> list[T]:
        return self.query(lambda session: list(session.exec(rows)))

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction that no other `write`, in any manager, overlaps. Keep it short."""
        lock = (
            "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
        )
        if not self.writing.acquire(timeout=_BUSY_S):
            raise UnavailableError(_TOO_BUSY)
        try:
            with self.read() as session:
                session.connection().execute(text(lock))
                yield session
                session.commit()
        finally:
            self.writing.release()

    def close(self) -> None:
        self.engine.dispose()

    def _set_up(self) -> None:
        with self.write() as session:
            if not _is_current(session.connection()):
                upgrade(session.connection())
            if not session.exec(select(InstallationRow)).first():
                key = secrets.token_hex(32)
                session.add(InstallationRow(id=secrets.token_hex(8), signing_key=key))


def open_engine(home: Path, url: str | None) -> Engine:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Parameters hold seeds and secrets, which must not reach a log through an error's message.
    if url is not None:
        return create_engine(
            postgres_url(url),
            hide_parameters=True,
            pool_pre_ping=True,
            connect_args={"connect_timeout": 5},
        )
    path = home / SQLITE_FILE
    # It holds the signing key. SQLite gives its side files the same mode.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT, 0o600))
    address = URL.create("sqlite", database=str(path))
    engine = create_engine(address, hide_parameters=True, connect_args={"timeout": _BUSY_S})
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Run the migrations up to a revision, inside the caller's transaction."""
    from alembic import command, config, util

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", "bashpar.store:migrations")
    try:
        command.upgrade(alembic, revision)
    except util.CommandError as error:
        raise UnavailableError(f"the database is from a newer bashpar: {error}") from None


def _is_current(connection: Connection) -> bool:
    """Spares most commands the import of Alembic. A migration's file starts with its revision."""
    if not inspect(connection).has_table("alembic_version"):
        return False
    newest = max(path.name for path in _MIGRATIONS.glob("[0-9]*.py")).partition("_")[0]
    return bool(connection.scalar(text("SELECT version_num FROM alembic_version")) == newest)


def postgres_url(url: str) -> str:
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in ("postgres", "postgresql"):
        raise InvalidError("BASHPAR_DATABASE_URL must look like postgresql://user:pass@host/name")
    if not find_spec("psycopg"):
        raise InvalidError("PostgreSQL needs bashpar's `postgres` extra; install it")
    return parsed.set(drivername="postgresql+psycopg").render_as_string(hide_password=False)


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
