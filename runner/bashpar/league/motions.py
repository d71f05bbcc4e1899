"""Checks what an admin asks to rule, and says whom and what it names. Everything here blocks."""

from typing import Any

from sqlmodel import Session

from bashpar.errors import ConflictError, InvalidError, NotFoundError
from bashpar.files import require_known, suggest
from bashpar.league.boards import runs_and_rulings
from bashpar.league.ruling_chain import rulings_on
from bashpar.league.run_queries import get_run
from bashpar.league.seasons import Season
from bashpar.rules.baseline import baseline
from bashpar.rules.ruling_views import Motion
from bashpar.rules.rulings import Rulings, room_rulings
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.league import EntrantRow
from bashpar.tables import ToPar

_TAKES = {
    "strike": ("an entrant or a run", [{"entrant"}, {"run"}]),
    "lift": ("an entrant or a run", [{"entrant"}, {"run"}]),
    "withdraw": ("a room, and may take its course", [{"room"}, {"room", "course"}]),
    "move-baseline": ("a run", [{"run"}]),
}


def subject_of(session: Session, season: Season, motion: Motion) -> dict[str, Any]:
    """Return the ruling's own fields, or raise why it can't be made."""
    wanted, allowed = _TAKES[motion.kind]
    given = {key: getattr(motion, key) for key in ("entrant", "run", "room", "course")}
    if {key for key, value in given.items() if value is not None} not in allowed:
        raise InvalidError(f"`{motion.kind}` takes {wanted}, and nothing else")
    if any("\0" in (value or "") for value in given.values()):
        raise InvalidError("a name can't hold a NUL character")
    rulings = rulings_on(session, season.manifest.name, [])
    if motion.room is not None:
        course, rooms = find_rooms(season, rulings, motion.room, motion.course)
        if len(_withdrawn(rulings, course) | set(rooms)) == len(season.courses[course].rooms):
            raise ConflictError(f"that would leave {course} without a room; close the season")
        return {"course": course, "rooms": rooms}
    run = None if motion.run is None else _ranked_run(session, season, motion.run)
    entrant = run.entrant if run else motion.entrant or ""
    if run and motion.kind == "move-baseline":
        _require_better_baseline(session, season, run)
    elif not run and not session.get(EntrantRow, entrant):
        raise NotFoundError(f"there is no entrant named {entrant[:60]!r}")
    elif (strike := rulings.strikes.get((entrant, motion.run))) and motion.kind == "strike":
        raise ConflictError(f"{motion.run or entrant} is struck already, by ruling {strike.number}")
    elif not strike and motion.kind == "lift":
        raise ConflictError(f"there is no strike of {motion.run or entrant} to lift")
    return {"entrant": entrant, "run": motion.run, "course": run.course if run else None}


def find_rooms(
    season: Season, rulings: Rulings, room: str, course: str | None
) -> tuple[str, tuple[int, ...]]:
    """Return the course, and each place in it of a room that is named or numbered from 1."""
    courses = {name: each.room_names for name, each in season.courses.items() if each.rooms}
    if course is not None:
        require_known(course, courses, f"{season.manifest.name} has no course")
    searched = {name: rooms for name, rooms in courses.items() if course in (None, name)}
    found = {
        name: places
        for name, rooms in searched.items()
        if (places := [at for at, each in enumerate(rooms) if room in (each, str(at + 1))])
    }
    if not found:
        fix = suggest(room, sorted({each for rooms in searched.values() for each in rooms}))
        raise NotFoundError(f"{course or season.manifest.name} has no room {room[:60]!r}; {fix}")
    if len(found) > 1:
        raise InvalidError(f"{', '.join(found)} each have a room {room}; name the course")
    [(name, places)] = found.items()
    if left := tuple(at for at in places if at not in _withdrawn(rulings, name)):
        return name, left
    raise ConflictError(f"{room} is withdrawn from {name} already")


def _withdrawn(rulings: Rulings, course: str) -> set[int]:
    on_rooms = room_rulings(rulings.chain, course)
    return {index for each in on_rooms if each.kind == "withdraw" for index in each.rooms}


def _ranked_run(session: Session, season: Season, run_id: str) -> RunRow:
    run = get_run(session, run_id)
    if run.season != season.manifest.name:
        raise InvalidError(f"run {run.id} is of {run.season}, not {season.manifest.name}")
    if run.mode == "practice" or run.status == "void":
        raise ConflictError(f"run {run.id} is practice or void, and so is on no board")
    return run


def _require_better_baseline(session: Session, season: Season, run: RunRow) -> None:
    runs, rulings = runs_and_rulings(session, run.season, run.course, run.entrant)
    now = baseline(runs, season.manifest.rules, rulings)
    if now is None:
        raise ConflictError(f"{run.entrant} has no baseline on {run.course} yet")
    [asked] = rulings.corrected([run.facts])
    if not asked.counts or asked.publication != "published" or asked.to_par is None:
        raise ConflictError("a baseline moves only to a published run that is no repeat")
    if asked.number <= now.number or asked.to_par >= (now.to_par or 0):
        current = f"{now.id}, at {ToPar(now.to_par or 0)}"
        raise ConflictError(f"a baseline moves only to a later, better run; it is {current}")
