"""One zip file that holds a whole installation: database, blobs, settings files and images."""

import json
import os
import re
import secrets
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing
from pathlib import Path, PurePosixPath

from sqlalchemy import Connection, exc, select, update
from sqlmodel import Session

from bashpar.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from bashpar.formats.registry import FORMATS
from bashpar.home import running_managers, write_private
from bashpar.league import disk, run_table
from bashpar.league.image_keeper import pinned_images
from bashpar.league.seasons import Seasons
from bashpar.sandbox.backend import Backend
from bashpar.sandbox.choose import choose_backend
from bashpar.sandbox.cluster_settings import KubernetesSettings
from bashpar.settings import Settings
from bashpar.store import dump
from bashpar.store.blobs import Blobs, open_blobs
from bashpar.store.database import SQLITE_FILE, Database, open_engine, upgrade
from bashpar.store.storage import CHUNK_BYTES
from bashpar.store.tables.core import InstallationRow

_CONTENTS = "backup.json"
_DELETED = "deleted.json"
"""The practice runs and agents that went while the blobs were saved, and so may lack some."""
_FORMAT = 1
_NOT_SETTINGS = re.compile(
    rf"(blobs|managers|islands|demo|receipts|proofs|images)/|{SQLITE_FILE}|.*login\.json$"
)
"""What the data folder holds besides: it is saved another way, is scratch, or is a client's."""
_SETTINGS_FILE_BYTES = 64 << 20

Report = Callable[[str], None]


async def back_up(settings: Settings, target: Path, *, images: bool, report: Report) -> None:
    """Save the installation as it is at one moment. The server may keep running."""
    if settings.database_url is None and not (settings.home / SQLITE_FILE).exists():
        raise NotFoundError(f"{settings.home} holds no installation; set BASHPAR_HOME")
    if target.exists():
        raise ConflictError(f"{target} exists; name a new file")
    if not target.parent.is_dir():
        raise NotFoundError(f"there is no folder {target.parent}; make it first")
    blobs = open_blobs(settings.home, settings.blob_url)
    with (
        closing(Database(settings.home, settings.database_url)) as database,
        tempfile.TemporaryDirectory(dir=target.parent, prefix=".", suffix=".part") as folder,
        # Readable by its owner only, as a file that holds the keys must be.
        tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft,
    ):
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with database.engine.connect() as connection:
                _save_tables(connection, archive)
                owners = disk.blob_owners(Session(connection))
            # Listed after the rows, so that it holds every blob that they name.
            for name, pieces in blobs.dump():
                with archive.open(f"blobs/{name}", "w", force_zip64=True) as member:
                    member.writelines(pieces)
            with database.read() as session:
                archive.writestr(_DELETED, json.dumps(sorted(owners - disk.blob_owners(session))))
            for path in _settings_files(settings.home, report):
                archive.write(path, f"home/{path.relative_to(settings.home).as_posix()}")
            if images and (pins := _pinned_images(database, blobs)):
                await _save_images(settings, pins, archive, report)
        draft.flush()
        os.fsync(draft.fileno())
        # Not a hard link, which a USB stick or a network share may not offer.
        os.rename(draft.name, target)


async def restore(settings: Settings, source: Path, *, images: bool) -> None:
    """Fill an unused installation. Its database changes last, and wholly or not at all."""
    if running_managers(settings.home):
        raise ConflictError(f"a server is using {settings.home}; stop it first")
    engine = open_engine(settings.home, settings.database_url)
    try:
        with zipfile.ZipFile(source) as archive, engine.begin() as connection:
            if _CONTENTS not in archive.namelist():
                raise InvalidError(f"{source} is a zip file, but not a backup")
            contents = json.loads(archive.read(_CONTENTS))
            if contents["format"] != _FORMAT:
                raise InvalidError(f"{source} is from a newer bashpar; upgrade first")
            _empty(connection)
            upgrade(connection, contents["revision"])
            _restore_files(settings, archive)
            if images:
                await _restore_images(settings, archive)
            _restore_tables(connection, archive)
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise InvalidError(f"{source} is not a whole backup: {error}") from None
    except exc.OperationalError as error:
        raise UnavailableError(f"the database is unavailable: {error.orig}") from None
    finally:
        engine.dispose()


def _save_tables(connection: Connection, archive: zipfile.ZipFile) -> None:
    contents = {"format": _FORMAT, "revision": dump.begin_snapshot(connection)}
    archive.writestr(_CONTENTS, json.dumps(contents))
    for table in dump.data_tables(connection):
        with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as member:
            member.writelines(dump.dump_rows(connection, table))


def _settings_files(home: Path, report: Report) -> Iterator[Path]:
    for child in sorted(home.iterdir()):
        if child.name.startswith(".") or _NOT_SETTINGS.match(child.name + "/" * child.is_dir()):
            continue
        for path in sorted(child.rglob("*")) if child.is_dir() else [child]:
            if path.is_file() and path.stat().st_size > _SETTINGS_FILE_BYTES:
                report(f"left out {path}, which is too large to be a settings file")
            elif path.is_file():
                yield path


def _pinned_images(database: Database, blobs: Blobs) -> list[str]:
    seasons = Seasons(database, blobs, FORMATS)
    pins = pinned_images(database, (seasons.get(row.name) for row in seasons.rows(packs=True)))
    # Any other is the name of an image that the admin keeps in a registry.
    return sorted(pin for pin in pins if pin.startswith("sha256:"))


@asynccontextmanager
async def _engine(settings: Settings) -> AsyncIterator[tuple[Backend, Path]]:
    """Yield the Docker engine, and a scratch path for one image."""
    in_registry = settings.sandbox == "kubernetes" and KubernetesSettings().registry
    keeper = settings if in_registry else settings.model_copy(update={"sandbox": "docker"})
    try:
        backend = choose_backend(keeper, "backup")
    except UnavailableError as error:
        raise UnavailableError(f"{error}; --no-images does without the pinned images") from None
    try:
        with tempfile.TemporaryDirectory(dir=settings.home, prefix=".") as folder:
            yield backend, Path(folder) / "image.tar"
    finally:
        await backend.close()


async def _save_images(
    settings: Settings, pins: list[str], archive: zipfile.ZipFile, report: Report
) -> None:
    async with _engine(settings) as (backend, scratch):
        for pin in pins:
            if await backend.has_image(pin):
                await backend.save_image(pin, scratch)
                archive.write(scratch, f"images/{pin}")
            else:
                report(f"left out the pinned image {pin}, which the engine has lost")


def _members(archive: zipfile.ZipFile, folder: str) -> Iterator[tuple[str, str]]:
    for name in archive.namelist():
        if name.startswith(f"{folder}/") and not name.endswith("/"):
            yield name, name.removeprefix(f"{folder}/")


def _empty(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    metadata = dump.reflect(connection)
    if metadata.tables and "installation" not in metadata.tables:
        raise ConflictError("this database holds another program's tables; restore into a new one")
    for name in "season", "entrant", "invite":
        if name in metadata.tables and connection.execute(select(metadata.tables[name])).first():
            raise ConflictError("this installation is in use; restore into a new one")
    metadata.drop_all(connection)


def _pieces(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    with archive.open(member) as file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def _restore_files(settings: Settings, archive: zipfile.ZipFile) -> None:
    blobs = open_blobs(settings.home, settings.blob_url)
    blobs.load((name, _pieces(archive, member)) for member, name in _members(archive, "blobs"))
    for member, name in _members(archive, "home"):
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InvalidError(f"the backup's {member} leads out of the data folder")
        # What the admin has set up for the new machine stays.
        if not (settings.home / name).exists():
            write_private(settings.home / name, archive.read(member))


async def _restore_images(settings: Settings, archive: zipfile.ZipFile) -> None:
    if members := list(_members(archive, "images")):
        async with _engine(settings) as (backend, scratch):
            for member, pin in members:
                if not await backend.has_image(pin):
                    with archive.open(member) as packed, scratch.open("wb") as file:
                        shutil.copyfileobj(packed, file)
                    await backend.load_image(scratch)
                    if not await backend.has_image(pin):
                        raise InvalidError(f"the backup's {member} holds another image than that")


def _restore_tables(connection: Connection, archive: zipfile.ZipFile) -> None:
    for table in dump.data_tables(connection):
        if table.name != "manager":
            with archive.open(f"tables/{table.name}.jsonl") as lines:
                dump.load_rows(connection, table, lines)
    upgrade(connection)
    deleted = json.loads(archive.read(_DELETED)) if _DELETED in archive.namelist() else []
    run_table.restore(Session(connection), deleted)
    # The original may still run on this engine, and its containers must stay its own.
    connection.execute(update(InstallationRow).values(id=secrets.token_hex(8)))
