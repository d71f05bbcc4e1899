"""How far a run has come, from its ledger's milestones alone. All of it belongs to the film."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bashpar.league.ruling_chain import card_of
from bashpar.rules.ledger import Header
from bashpar.rules.play import Play
from bashpar.seasons.course import Course
from bashpar.seasons.manifest import Manifest
from bashpar.store.tables.core import RunRow
from bashpar.web.queries import Queries
from bashpar.wire import Scorecard


@dataclass(frozen=True)
class ReachedRoom:
    seq: int
    opened_s: float
    verdicts: list[Header] = field(default_factory=list)


@dataclass(frozen=True)
class Progress:
    run_id: str
    last: int
    """The position of the newest entry. Nothing here is from after it."""
    card: Scorecard
    titles: list[str]
    """The titles of all the course's rooms, reached or not."""
    rooms: list[ReachedRoom]
    speed: float
    """Seconds of a world's time in one of the ledger's."""
    outage_since: float | None

    @property
    def live(self) -> bool:
        return self.card.status == "live"


def progress_of(queries: Queries, row: RunRow) -> Progress:
    season = queries.seasons.get(row.season)
    course = season.course_of(row)
    play = Play(season.manifest.rules, course.room_names)
    newest = queries.ledgers.last(row.id)
    last = newest.header.seq if newest else 0
    milestones = queries.ledgers.milestones(row.id, payloads=False)
    headers = [entry.header for entry in milestones if entry.header.seq <= last]
    for header in headers:
        if header.kind == "verdict":
            play.unanswered.add(header.meta["call"])
        play.apply(header)
    if newest:
        play.clock_ms = newest.header.clock
    card = card_of(row) or play.card()
    outage = outage_since(queries, row.id) if row.agent and card.status == "live" else None
    titles, speed = titles_of(course, card), speed_of(season.manifest, row.course)
    return Progress(row.id, last, card, titles, reached_rooms(headers), speed, outage)


def reached_rooms(headers: Iterable[Header]) -> list[ReachedRoom]:
    rooms: list[ReachedRoom] = []
    for header in headers:
        if header.kind == "room":
            rooms.append(ReachedRoom(header.seq, header.clock / 1000))
        elif header.kind == "verdict":
            rooms[-1].verdicts.append(header)
    return rooms


def titles_of(course: Course, card: Scorecard) -> list[str]:
    titles = {room.name: room.title for room in course.rooms}
    return [titles.get(room.name) or room.name for room in card.rooms]


def speed_of(manifest: Manifest, course: str) -> float:
    task = manifest.tasks.get(course)
    return float(task.definition["world"].get("speed", 1)) if task else 1


def outage_since(queries: Queries, run_id: str) -> float | None:
    """Return when a live run was stopped for its provider's outage, if it still is."""
    newest = queries.ledgers.last(run_id)
    stop = newest.header.seq + 1 if newest else 0
    # Answers to calls that were under way may follow the pause.
    for entry in reversed(queries.ledgers.between(run_id, stop - 20, stop, payloads=False)):
        header = entry.header
        if header.kind in ("pause", "resume", "end"):
            is_outage = header.kind == "pause" and "cause" not in header.meta
            return header.at / 1000 if is_outage else None
    return None
