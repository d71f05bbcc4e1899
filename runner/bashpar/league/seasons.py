"""Frozen seasons: storing, finding, closing and revealing them. Every method blocks."""

import re
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import cast

from sqlmodel import Session, col, select

from bashpar.errors import ConflictError, NotFoundError
from bashpar.files import suggest
from bashpar.league.ruling_chain import chain_of
from bashpar.league.run_queries import any_repeatable, first_unpublished
from bashpar.league.seals import Seals
from bashpar.rules.access import Viewer, has_power
from bashpar.rules.entries import Alone
from bashpar.rules.rulings import room_rulings
from bashpar.rules.signatures import Signer
from bashpar.seasons.course import Course
from bashpar.seasons.freezing import Frozen
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import Pinner, format_named
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.tables.core import RunRow, SeasonRow, SecretRow
from bashpar.store.tables.evals import CourseSourceRow
from bashpar.tables import moment


@dataclass(frozen=True)
class Season:
    """What never changes of a season."""

    manifest: Manifest
    manifest_bytes: bytes
    manifest_sha256: str
    signature: str
    courses: dict[str, Course]
    """World tasks too."""

    @property
    def images(self) -> set[str]:
        of_courses = (image for course in self.courses.values() for image in course.images)
        return {pin for pin in (self.manifest.image, *of_courses) if pin}

    def course_of(self, run: RunRow) -> Course:
        return self.courses[run.course].narrowed(cast(Alone | None, run.alone))


def is_pack(name: str) -> bool:
    """Tell whether a season is a folder's, for evals. It is never listed, nor the open one."""
    return re.fullmatch("pack-[0-9a-f]{24}", name) is not None


class Seasons:
    def __init__(self, database: Database, blobs: Blobs, formats: Mapping[str, Pinner]) -> None:
        self._database, self._blobs, self.formats = database, blobs, formats
        self.loaded: dict[str, Season] = {}

    def add(self, frozen: Frozen, signer: Signer) -> None:
        for content in frozen.blobs.values():
            self._blobs.put(content)
        name, manifest = frozen.manifest.name, frozen.manifest.model_dump_json(indent=1).encode()
        row = SeasonRow(
            name=name,
            manifest=manifest,
            signature=signer.sign("manifest", manifest),
            definition=frozen.definition,
            frozen_at=time.time(),
        )
        sources = [
            CourseSourceRow(season=name, course=course, source=zlib.compress(source.encode()))
            for course, source in frozen.sources.items()
            if frozen.courses[course].rooms and course not in frozen.manifest.holdouts
        ]
        self.load_all()
        with self._database.write() as session:
            self.require_new(name)
            seals = self.seals(session)
            for course, pinned in frozen.courses.items():
                if course not in frozen.manifest.holdouts and not is_pack(name):
                    seals.require_openable((name, course), pinned, f"the open course {course}")
            session.add(row)
            session.flush()
            session.add_all(sources)
            for holdout, secret in frozen.secrets.items():
                session.add(SecretRow(season=name, holdout=holdout, secret=secret))

    def require_new(self, name: str) -> None:
        if self._database.get(SeasonRow, name):
            raise ConflictError(f"{name} is frozen already; a changed season needs a new name")

    def rows(self, *, packs: bool = False) -> list[SeasonRow]:
        """Newest first."""
        rows = self._database.all(select(SeasonRow).order_by(col(SeasonRow.frozen_at).desc()))
        return [row for row in rows if packs or not is_pack(row.name)]

    def source(self, name: str, course: str) -> str | None:
        """Return an open course as its format read it, solvers included, if that was kept."""
        row = self._database.get(CourseSourceRow, (name, course))
        return zlib.decompress(row.source).decode() if row else None

    def row(self, name: str) -> SeasonRow:
        row = self._database.get(SeasonRow, name)
        if row is None:
            known = [each.name for each in self.rows()]
            fix = suggest(name, known, "none has been frozen yet")
            raise NotFoundError(f"there is no season named {name[:60]!r}; {fix}")
        return row

    def get(self, name: str) -> Season:
        if name not in self.loaded:
            self.loaded[name] = self._load(self.row(name))
        return self.loaded[name]

    def as_opened(self, run: RunRow) -> Season:
        """Return a run's season, with its course under the rulings that came before the run."""
        season = self.get(run.season)
        chain = self._database.query(chain_of, run.season)[: run.opened_under]
        course = season.courses[run.course].under(room_rulings(chain, run.course), self._blobs.get)
        return replace(season, courses=season.courses | {run.course: course})

    def current(self) -> str | None:
        """Name the newest ranked season that isn't closed; failing that, the newest of all."""
        with self._database.read() as session:
            query = select(SeasonRow.name, SeasonRow.closed_at)
            rows = session.exec(query.order_by(col(SeasonRow.frozen_at).desc())).all()
        listed = [(name, end) for name, end in rows if not is_pack(name)]
        open_ones = [name for name, end in listed if end is None and self.get(name).manifest.ranked]
        return next(iter(open_ones or [name for name, _ in listed]), None)

    def revealed(self, name: str) -> dict[str, str]:
        """Return the public secrets, by holdout course; the season's own has the empty name."""
        query = select(SecretRow).where(SecretRow.season == name, col(SecretRow.revealed_at) > 0)
        return {row.holdout: row.secret for row in self._database.all(query)}

    def sealed_from(self, viewer: Viewer | None, name: str) -> set[str]:
        """Name the holdouts of which this viewer may see only totals and hashes."""
        holdouts = set(self.get(name).manifest.holdouts)
        if not holdouts or has_power(viewer, "oversee"):
            return set()
        return holdouts - self.revealed(name).keys()

    def withholds_tests(self, viewer: Viewer | None, name: str, course: str) -> bool:
        """A fixed room's tests are the same in every run, so they would give its answer away."""
        is_fixed = bool(self.get(name).courses[course].fixed_rooms)
        return is_fixed and not has_power(viewer, "oversee") and not self.row(name).closed_at

    def load_all(self) -> list[Season]:
        """Call it before a write that needs `seals`, which then waits for no blob."""
        return [self.get(row.name) for row in self.rows()]

    def seals(self, session: Session) -> Seals:
        pins = {
            (season.manifest.name, course): pinned
            for season in self.load_all()
            for course, pinned in season.courses.items()
        }
        return Seals(session, pins)

    def public_holdout_rooms(self, name: str) -> dict[str, list[str]]:
        """By sealed holdout, name the rooms that are no secret."""
        seals, sealed = self._database.query(self.seals), self.sealed_from(None, name)
        return {course: seals.public_rooms((name, course)) for course in sealed}

    def close(self, name: str) -> None:
        """Stop new ranked runs. The secret is revealed now or later, once nothing holds it back."""
        self.get(name)
        with self._database.write() as session:
            row = session.get_one(SeasonRow, name)
            row.closing_at = row.closing_at or time.time()
        self.reveal_due()

    def reveal_due(self) -> None:
        closing = select(SeasonRow).where(
            col(SeasonRow.closing_at).is_not(None), col(SeasonRow.closed_at).is_(None)
        )
        with self._database.read() as session:
            if all(self._waiting_for(session, row) for row in session.exec(closing).all()):
                return
        with self._database.write() as session:
            for row in session.exec(closing).all():
                if not self._waiting_for(session, row):
                    secret = session.get_one(SecretRow, (row.name, ""))
                    row.closed_at = secret.revealed_at = time.time()

    def waiting_for(self, row: SeasonRow) -> str | None:
        """Say what keeps a closing season from revealing its secret."""
        return self._database.query(self._waiting_for, row) if row.closed_at is None else None

    def repeats_end_at(self, row: SeasonRow) -> float | None:
        hours = self.get(row.name).manifest.rules.repeat_window_hours
        return row.closing_at and row.closing_at + hours * 3600

    def _waiting_for(self, session: Session, row: SeasonRow) -> str | None:
        if (repeats_end_at := self.repeats_end_at(row)) is None:
            return None
        if run := first_unpublished(session, season=row.name, mode="ranked"):
            return f"run {run}, which is live, being audited or held"
        if time.time() < repeats_end_at and any_repeatable(session, row.name):
            return f"repeats, until {moment(repeats_end_at)}"
        return None

    def _load(self, row: SeasonRow) -> Season:
        manifest = Manifest.model_validate_json(row.manifest)
        courses = {
            name: format_named(self.formats, format).load(manifest, name, self._blobs.get)
            for name, format in manifest.formats.items()
        }
        digest = sha256(row.manifest).hexdigest()
        return Season(manifest, row.manifest, digest, row.signature, courses)
