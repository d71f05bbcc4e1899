"""Two runs side by side, room by room."""

from dataclasses import dataclass

from bashpar.errors import InvalidError
from bashpar.league.run_queries import RunFilter
from bashpar.web.pages.paging import PAGE_ROWS, Sought
from bashpar.web.pages.progress import Progress, progress_of
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit
from bashpar.wire import RoomCard


@dataclass(frozen=True)
class Side:
    room: RoomCard
    opened_at: int | None
    """Its entry in the ledger, if the run reached the room."""


@dataclass(frozen=True)
class RoomPair:
    title: str
    a: Side | None
    b: Side | None

    @property
    def gain(self) -> int | None:
        """How many Ƀash fewer `a` took."""
        a, b = (side.room.to_par if side else None for side in (self.a, self.b))
        return None if a is None or b is None else b - a


def compare_page(queries: Queries, visit: Visit, *, run_id: str, to: Sought = "") -> Page:
    """Without `to`, a run is set against its entrant's baseline, if that is another run."""
    row = queries.runs.visible(visit.viewer, "film", run_id)
    first = progress_of(queries, row)
    standing = queries.row_of(row.season, row.course, "growth", row.entrant)
    baseline = standing.baseline.run if standing and standing.baseline else run_id
    to = to or (baseline if baseline != run_id else "")
    own = RunFilter(season=row.season, course=row.course, entrant=row.entrant)
    others = queries.runs.summaries(visit.viewer, own, 0, PAGE_ROWS)
    values = {
        "season": queries.manifest(row.season),
        "a": queries.runs.summary(visit.viewer, run_id),
        "b": None,
        "baseline": baseline,
        "others": [run for run in others if run.id != run_id and run.status != "void"],
    }
    if to:
        other = queries.runs.visible(visit.viewer, "film", to)
        pairs = _pairs(first, progress_of(queries, other))
        if not any(pair.a and pair.b for pair in pairs):
            raise InvalidError("these runs have no room in common, so they can't be compared")
        values |= {"b": queries.runs.summary(visit.viewer, to), "pairs": pairs}
    return Page("compare.html", **values)


def _pairs(a: Progress, b: Progress) -> list[RoomPair]:
    (titles, left), (more_titles, right) = _sides(a), _sides(b)
    titles |= more_titles
    return [RoomPair(title, left.get(key), right.get(key)) for key, title in titles.items()]


def _sides(progress: Progress) -> tuple[dict[tuple[str, int], str], dict[tuple[str, int], Side]]:
    """A course may hold a room more than once, so each goes by its name and its turn."""
    titles, sides, names = {}, {}, [room.name for room in progress.card.rooms]
    for index, room in enumerate(progress.card.rooms):
        key = room.name, names[:index].count(room.name)
        opened_at = progress.rooms[index].seq if index < len(progress.rooms) else None
        titles[key], sides[key] = progress.titles[index], Side(room, opened_at)
    return titles, sides
