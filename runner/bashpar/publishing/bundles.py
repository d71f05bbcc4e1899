"""Writes a season's export from the server's store. Everything here blocks."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bashpar.audit.archive import CHUNK_BYTES, Member, document_members, stream_zip
from bashpar.audit.index import Index, Listed, open_boards, plain, sealed_courses
from bashpar.audit.record import Signed
from bashpar.audit.season_rulings import SignedRuling
from bashpar.errors import BusyError
from bashpar.league.boards import Boards
from bashpar.league.rounds import round_schedules
from bashpar.league.ruling_chain import corrections_of, current_facts, signed_chain
from bashpar.league.run_queries import signed_runs
from bashpar.publishing.records import Records
from bashpar.rules.facts import RunFacts
from bashpar.rules.rounds import RoundSchedule
from bashpar.store.tables.core import RunRow

_READINGS = 3
_NEVER_SEALED = "id", "entrant", "course", "mode", "number", "publication", "to_par", "repeat_of"


class Export:
    """A season as it stands when this is made. With `unseal`, it holds sealed holdouts whole."""

    def __init__(self, records: Records, boards: Boards, name: str, unseal: bool = False) -> None:
        self._records, self._season = records, records.seasons.get(name)
        self._secrets = records.seasons.revealed(name)
        unrevealed = sealed_courses(self._season.manifest, self._secrets.keys())
        self._unsealed = sorted(unrevealed) if unseal else []
        self._opened = {*self._secrets, *self._unsealed}
        self._sealed = unrevealed - self._opened
        self._files: dict[str, str] = {}
        for _ in range(_READINGS):
            self._chain, self._boards, self._rounds = before = self._read_results(boards)
            self._runs = self._read_runs()
            if self._read_results(boards) == before:
                return
        raise BusyError("the boards keep changing while they are read; try again")

    @property
    def images(self) -> list[str]:
        """The pins that only this server's engine knows. Any other names a registry's image."""
        season = self._season
        courses = season.courses.keys() - self._sealed
        pins = {image for course in courses for image in season.courses[course].images}
        pins.add(season.manifest.image)
        return sorted(pin for pin in pins if pin and pin.startswith("sha256:"))

    def write(self, save_image: Callable[[str, Path], None] | None) -> Iterator[bytes]:
        return stream_zip(self._members(save_image))

    def _members(self, save_image: Callable[[str, Path], None] | None) -> Iterator[Member]:
        records, season, listing = self._records, self._season, []
        yield from document_members("manifest", Signed(season.manifest_bytes, season.signature))
        for row, record in self._runs:
            sealed = row.course in self._sealed
            facts = _sealed_facts(current_facts(row)) if sealed else row.facts
            corrections = [] if sealed else corrections_of(row)
            listed = Listed(row.serial or 0, row.head, facts, row.opened_under, corrections)
            listing.append(listed)
            if record and not sealed:
                bundle = records.bundle(row, record, with_seed=True, chain=self._chain)
                yield self._hashed(listed.path, bundle)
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
            rulings=self._chain,
            rounds=self._rounds,
            unsealed=self._unsealed,
            heats={
                it.id: it.schedule for it, _ in self._runs if it.schedule and it.mode == "ranked"
            },
        )
        yield from document_members("index", Signed.of(records.signer, "index", index))

    def _hashed(self, name: str, pieces: Iterable[bytes]) -> Member:
        def hashing() -> Iterator[bytes]:
            digest = hashlib.sha256()
            for piece in pieces:
                digest.update(piece)
                yield piece
            self._files[name] = digest.hexdigest()

        return name, hashing()

    def _read_results(
        self, boards: Boards
    ) -> tuple[list[SignedRuling], dict[str, list[dict[str, Any]]], dict[str, list[RoundSchedule]]]:
        """Return the rulings, the boards and the rounds, which must all agree with the runs."""
        manifest = self._season.manifest
        rows = {
            f"{course}/{board}": plain(boards.rows(manifest.name, course, board))
            for course, board in open_boards(manifest, self._opened)
        }
        courses = sorted(filter(manifest.plays_rounds, self._opened))
        with self._records.database.read() as session:
            rounds = {course: round_schedules(session, manifest.name, course) for course in courses}
            return signed_chain(session, manifest.name), rows, rounds

    def _read_runs(self) -> list[tuple[RunRow, Signed | None]]:
        with self._records.database.read() as session:
            return [
                (row, Signed(record, signature) if record and signature else None)
                for row, record, signature in signed_runs(session, self._season.manifest.name)
            ]


def _sealed_facts(facts: RunFacts) -> RunFacts:
    status = facts.status if facts.status in ("live", "void") else "sealed"
    return RunFacts(status=status, **{name: getattr(facts, name) for name in _NEVER_SEALED})


def _saved(save: Callable[[Path], None]) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        save(path := Path(folder) / "image.tar")
        with path.open("rb") as file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")
