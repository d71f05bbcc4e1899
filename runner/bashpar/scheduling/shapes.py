"""Schedules as the API takes and gives them, and as tables. Clients import this: keep it light."""

from dataclasses import dataclass, field
from typing import Any

from bashpar.league.summary import RunSummary
from bashpar.tables import Cell, Table, ToPar


@dataclass(frozen=True)
class ScheduleRequest:
    course: str
    """A course or a world task."""
    at: str
    """With its zone, as in `2030-01-31 02:00 Europe/Berlin`; or `now`, or `in 2 hours`."""
    entrants: list[str] = field(default_factory=list)
    """Each is ENTRANT, ENTRANT/AGENT or ENTRANT/AGENT@VERSION. By default, all with an agent."""
    season: str | None = None
    concurrency: int | None = None
    """Runs at once. By default 4 in a holdout, and all of a heat's."""


@dataclass(frozen=True)
class EntryView:
    entrant: str
    agent: dict[str, Any]
    state: str
    """One of queued, playing, done, failed and cancelled."""
    run: RunSummary | None
    repeat: RunSummary | None
    problem: str | None
    """Why its last run was void or couldn't open."""


@dataclass(frozen=True)
class ScheduleView:
    id: str
    kind: str
    """`holdout` or `heat`."""
    season: str
    course: str
    starts_at: float
    when: str
    """The start, in the zone that the admin named."""
    concurrency: int
    state: str
    """One of waiting, running, auditing, done and cancelled."""
    entries: list[EntryView]


def schedules_table(schedules: list[ScheduleView]) -> Table:
    rows = [
        (
            each.id,
            each.kind,
            f"{each.season}/{each.course}",
            each.when,
            each.state,
            f"{sum(entry.state == 'done' for entry in each.entries)} of {len(each.entries)}",
        )
        for each in schedules
    ]
    return Table(("id", "kind", "course", "starts", "state", "played"), rows)


def entries_table(schedule: ScheduleView) -> Table:
    """Every agent's result, tokens and cost, without the columns that are wholly blank."""
    rows = [_cells(entry) for entry in schedule.entries]
    columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    title = f"{schedule.kind} {schedule.id}: {schedule.course}, {schedule.when}, {schedule.state}"
    problems = [f"{each.entrant}: {each.problem}" for each in schedule.entries if each.problem]
    return Table(
        columns, [[row[name] for name in columns] for row in rows], title, "\n".join(problems)
    )


def _cells(entry: EntryView) -> dict[str, Cell]:
    agent, run = entry.agent, entry.run
    result = (run and run.result) or {}
    return {
        "entrant": entry.entrant,
        "agent": f"{agent['name']}@{agent['version']}",
        "model": " · ".join(filter(None, (agent["model"], agent["effort"]))) or None,
        "state": entry.state,
        "run": run.id if run else None,
        "end": run.status + " ⚠" * bool(run.outage) if run else None,
        "to par": ToPar(run.to_par) if run and run.to_par is not None else None,
        "A/A": run.confirmation if run else None,
        "met after s": result.get("met_seconds"),
        "XP": result.get("xp_earned"),
        "score": result.get("score"),
        "tokens": run.tokens if run else None,
        "cost $": run.cost_usd if run else None,
    }
