"""Keeps a holdout's sources from reaching entrants through another course. Everything blocks.

Entrants get the sources of every open course and retired holdout, in bundles. A holdout seals the
rest of its sources for as long as it can be played. Ending the seal there, and not at retirement,
lets two holdouts that share sources be retired at all.
"""

from collections.abc import Mapping
from functools import cache
from hashlib import sha256

from sqlmodel import Session, select

from bashpar.content import shipped
from bashpar.errors import ConflictError
from bashpar.files import read_text
from bashpar.league.run_queries import count_live
from bashpar.seasons.course import Course
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.core import SeasonRow, SecretRow

CourseName = tuple[str, str]
"""A season's name, and a course's."""


class Seals:
    """Make it inside the write transaction that would open a course's sources."""

    def __init__(self, session: Session, pins: Mapping[CourseName, Course]) -> None:
        self._session, self._pins = session, pins
        secrets = session.exec(select(SecretRow).filter_by(revealed_at=None))
        self._sealed = sorted((row.season, row.holdout) for row in secrets if row.holdout)
        self._public = set(_shipped_sources())
        for course in pins.keys() - set(self._sealed):
            self._public.update(pins[course].sources.values())

    def require_openable(self, course: CourseName, pins: Course, action: str) -> None:
        secret = {
            digest: path
            for path, digest in pins.sources.items()
            if digest not in self._public and not path.startswith("bashpar/kit/")
        }
        for other in self._sealed:
            theirs = self._pins[other].sources.values()
            shared = sorted(secret[each] for each in secret.keys() & theirs)
            # A room of the same name is most likely an edited copy, which gives as much away.
            shared = shared or [
                f"a version of the room {room} (rename it if it is another)"
                for room, path in self._room_files(other).items()
                if path in secret.values() and room not in self.public_rooms(other)
            ]
            if shared and other != course and self._can_be_played(other):
                season, holdout = other
                raise ConflictError(
                    f"{action} would give entrants {', '.join(shared[:3])}, which the holdout "
                    f"{holdout} of {season} still seals; close {season} and let its schedules "
                    "finish first"
                )

    def public_rooms(self, course: CourseName) -> list[str]:
        """Name the rooms whose generators or tests entrants can read anyway."""
        sources, files = self._pins[course].sources, self._room_files(course)
        return [room for room, path in files.items() if sources.get(path) in self._public]

    def _room_files(self, course: CourseName) -> dict[str, str]:
        pins = self._pins[course]
        return {
            room: f"{room}/tests" if room in pins.fixed_rooms else f"rooms/{room}/generator.py"
            for room in pins.room_names
        }

    def _can_be_played(self, course: CourseName) -> bool:
        session, named = self._session, {"season": course[0], "course": course[1]}
        scheduled = select(ScheduleRow.id).filter_by(**named, state="open")
        is_open = session.get_one(SeasonRow, course[0]).closing_at is None
        return is_open or bool(session.exec(scheduled).first() or count_live(session, **named))


@cache
def _shipped_sources() -> frozenset[str]:
    """The hashes of the shipped rooms' files, which anyone can read, and of an empty file."""
    paths = [*shipped().glob("rooms/**/*.py"), *shipped().glob("referees/**/*.py")]
    return frozenset(sha256(text.encode()).hexdigest() for text in ("", *map(read_text, paths)))
