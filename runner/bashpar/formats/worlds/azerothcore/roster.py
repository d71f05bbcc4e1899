"""Which entrant plays which character on a real server. Every method blocks."""

import shlex
import time

from sqlmodel import Session, col, select

from bashpar.errors import ConflictError, NotFoundError
from bashpar.league.run_queries import find_run
from bashpar.store.database import Database
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.league import EntrantRow
from bashpar.store.tables.worlds import CharacterRow


class Roster:
    def __init__(self, database: Database) -> None:
        self._database = database

    def characters(self) -> list[CharacterRow]:
        query = select(CharacterRow).order_by(col(CharacterRow.server), col(CharacterRow.name))
        return self._database.all(query)

    def check_assignable(self, server: str, name: str, entrant: str) -> None:
        with self._database.read() as session:
            found = session.get(EntrantRow, entrant)
            if found is None or found.role != "entrant":
                raise NotFoundError(f"no entrant named {entrant[:60]!r} has joined")
            _require_idle(session, server, name)

    def assign(self, character: CharacterRow) -> None:
        """Add the character, or replace what it was assigned to before."""
        with self._database.write() as session:
            _require_idle(session, character.server, character.name)
            session.merge(character)

    def remove(self, server: str, name: str) -> None:
        with self._database.write() as session:
            character = _require_idle(session, server, name)
            if character is None:
                raise NotFoundError(f"{name[:60]!r} on {server[:60]!r} is assigned to nobody")
            session.delete(character)

    def waiting_for(self, entrant: str, season: str, task: str) -> CharacterRow:
        return self._database.query(_waiting_for, entrant, season, task)

    def claim(self, run: RunRow) -> CharacterRow:
        """Return the run's character, giving it one first if it has none."""
        with self._database.write() as session:
            return claim_character(session, run)

    def of_run(self, run_id: str) -> CharacterRow | None:
        return self._database.query(_of_run, run_id)

    def save_login(self, character: CharacterRow) -> None:
        """While a password is on record, the character is owed a lock-out."""
        with self._database.write() as session:
            if row := session.get(CharacterRow, (character.server, character.name)):
                row.account, row.password = character.account, character.password

    def claim_lock_outs(self, seconds: float) -> list[CharacterRow]:
        """Return those whose runs ended without one, and keep them from other managers so long."""
        if not self._database.query(_owed_lock_outs):
            return []
        with self._database.write() as session:
            characters = _owed_lock_outs(session)
            for character in characters:
                character.retry_at = time.time() + seconds
            return characters


def claim_character(session: Session, run: RunRow) -> CharacterRow:
    character = _of_run(session, run.id)
    character = character or _waiting_for(session, run.entrant, run.season, run.course)
    character.run = run.id
    return character


def _of_run(session: Session, run_id: str) -> CharacterRow | None:
    return session.exec(select(CharacterRow).where(CharacterRow.run == run_id)).first()


def _waiting_for(session: Session, entrant: str, season: str, task: str) -> CharacterRow:
    query = select(CharacterRow).filter_by(entrant=entrant, season=season, task=task, run=None)
    if character := session.exec(query.order_by(col(CharacterRow.name))).first():
        return character
    raise ConflictError(
        f"{task} is played on a real server, where each run needs a character of its own; an admin "
        f"assigns one with `bashpar world assign {task} CHARACTER {shlex.quote(entrant)}`"
    )


def _owed_lock_outs(session: Session) -> list[CharacterRow]:
    found = session.exec(select(CharacterRow).where(col(CharacterRow.password).is_not(None))).all()
    due = [each for each in found if (each.retry_at or 0) <= time.time()]
    return [each for each in due if not _is_played(session, each)]


def _is_played(session: Session, character: CharacterRow) -> bool:
    run = find_run(session, character.run) if character.run else None
    return run is not None and run.status == "live"


def _require_idle(session: Session, server: str, name: str) -> CharacterRow | None:
    character = session.get(CharacterRow, (server, name))
    if character and _is_played(session, character):
        raise ConflictError(f"{name} is being played in run {character.run}; wait for its end")
    if character and character.password:
        raise ConflictError(
            f"{name}'s password from its last run still works; `bashpar serve` replaces it as "
            "soon as the game's console answers"
        )
    return character
