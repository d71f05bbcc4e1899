"""Writes bundles, and a season's export, from the server's store. Everything here blocks."""

import contextlib
import hashlib
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from sqlmodel import col, select

from bashpar.audit.archive import CHUNK_BYTES, Member, document_members, stream_zip
from bashpar.audit.bundle import write_bundle
from bashpar.audit.documents import attempt_blobs
from bashpar.audit.index import Index, Listed, open_boards, plain, sealed_courses
from bashpar.audit.record import Record, Signed
from bashpar.errors import BusyError, UnavailableError
from bashpar.league.facts import facts_of
from bashpar.publishing.evidence import StoredRun, in_slices
from bashpar.rules.entries import Judged
from bashpar.rules.facts import RunFacts
from bashpar.runs.core import Core
from bashpar.store.tables.audit import AuditRow
from bashpar.store.tables.core import RunRow

_READINGS = 3


def signed_record(core: Core, run_id: str) -> Signed:
    with core.database.read() as session:
        audit = session.get(AuditRow, run_id)
    if audit is None or audit.record is None or audit.signature is None:
        raise BusyError("the run's audit isn't finished; try again")
    return Signed(audit.record, audit.signature)


def bundle_of(core: Core, row: RunRow, signed: Signed, *, with_seed: bool) -> Iterator[bytes]:
    record = msgspec.json.decode(signed.body, type=Record)
    # A run may have been held, or voided, for the very reason that some of it is lost.
    lossy = record.facts.publication == "held" or record.voiding is not None
    season = core.seasons.get(row.season)

    def blobs() -> Iterator[str]:
        digests = set()
        if pins := season.pins.get(row.course):
            digests = {season.manifest.courses[row.course].pins_sha256, *pins.sources.values()}
        with contextlib.suppress(*[UnavailableError] if lossy else []):
            for entry in in_slices(core.ledgers.of_kind(row.id, "verdict")):
                judged = entry.data(Judged)
                digests |= attempt_blobs(judged.snapshot, judged.outputs, with_seed=with_seed)
        yield from sorted(digests)

    return write_bundle(StoredRun(core, row, signed, with_seed=with_seed, lossy=lossy), blobs())


class Export:
    """A season as it stands when this is made."""

    def __init__(self, core: Core, name: str) -> None:
        self._core, self._season = core, core.seasons.get(name)
        self._secrets = core.seasons.revealed(name)
        self._sealed = sealed_courses(self._season.manifest, self._secrets)
        self._files: dict[str, str] = {}
        for _ in range(_READINGS):
            self._boards = self._read_boards()
            self._runs = self._read_runs()
            if self._boards == self._read_boards():
                return
        raise BusyError("the boards keep changing while they are read; try again")

    @property
    def images(self) -> list[str]:
        """The pins that only this server's engine knows. Any other names a registry's image."""
        season = self._season
        courses = season.pins.keys() - self._sealed
        pins = {room.image for course in courses for room in season.pins[course].rooms}
        pins.add(season.manifest.image)
        return sorted(pin for pin in pins if pin and pin.startswith("sha256:"))

    def write(self, save_image: Callable[[str, Path], None] | None) -> Iterator[bytes]:
        return stream_zip(self._members(save_image))

    def _members(self, save_image: Callable[[str, Path], None] | None) -> Iterator[Member]:
        core, season, listing = self._core, self._season, []
        yield from document_members("manifest", Signed(season.manifest_bytes, season.signature))
        for row, record in in_slices(self._runs):
            sealed = row.course in self._sealed
            facts = _sealed_facts(facts_of(row)) if sealed else facts_of(row)
            listing.append(listed := Listed(row.serial or 0, row.head, facts))
            if record and not sealed:
                yield self._hashed(listed.path, bundle_of(core, row, record, with_seed=True))
        if save_image:
            for pin in self.images:
                name = f"images/{pin.removeprefix('sha256:')}.tar"
                yield self._hashed(name, _saved(partial(save_image, pin)))
        index = Index(
            season=season.manifest.name,
            manifest_sha256=season.manifest_sha256,
            exported_at=int(time.time()),
            secrets=self._secrets,
            runs=listing,
            boards=self._boards,
            files=self._files,
        )
        yield from document_members("index", Signed.of(core.signer, "index", index))

    def _hashed(self, name: str, pieces: Iterable[bytes]) -> Member:
        def hashing() -> Iterator[bytes]:
            digest = hashlib.sha256()
            for piece in pieces:
                digest.update(piece)
                yield piece
            self._files[name] = digest.hexdigest()

        return name, hashing()

    def _read_boards(self) -> dict[str, list[dict[str, Any]]]:
        manifest, boards = self._season.manifest, self._core.runbook.boards
        return {
            f"{course}/{board}": plain(boards.rows(manifest.name, course, board))
            for course, board in open_boards(manifest, self._secrets)
        }

    def _read_runs(self) -> list[tuple[RunRow, Signed | None]]:
        query = (
            select(RunRow, AuditRow.record, AuditRow.signature)
            .outerjoin(AuditRow)
            .where(RunRow.season == self._season.manifest.name, col(RunRow.serial).is_not(None))
            .order_by(col(RunRow.serial))
            .execution_options(yield_per=20)
        )
        with self._core.database.read() as session:
            return [
                (row, Signed(record, signature) if record and signature else None)
                for row, record, signature in in_slices(session.exec(query))
            ]


def _sealed_facts(facts: RunFacts) -> RunFacts:
    return RunFacts(
        id=facts.id,
        entrant=facts.entrant,
        course=facts.course,
        mode=facts.mode,
        number=facts.number,
        status=facts.status if facts.status in ("live", "void") else "sealed",
        publication=facts.publication,
        to_par=facts.to_par,
        repeat_of=facts.repeat_of,
    )


def _saved(save: Callable[[Path], None]) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        save(path := Path(folder) / "image.tar")
        with path.open("rb") as file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")
