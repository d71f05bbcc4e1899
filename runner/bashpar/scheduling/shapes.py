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
    """With its zone, as in `2030-01-31 02:00 Europe/Berlin`; or `now`, or `in 2 hours`.
    A holdout's round may recur, as in `every monday 2am UTC`."""
    entrants: list[str] = field(default_factory=list)
    """Each is ENTRANT, ENTRANT/AGENT or ENTRANT/AGENT@VERSION. By default, all with an agent."""
    season: str | None = None
    concurrency: int | None = None
    """Runs at once. By default 4 in a holdout, and all of a heat's."""
    new_round: bool = False
    """Open a round for just those named, where they would otherwise join the latest one."""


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
    seed: int | None = None
    """A round has an entry for each entrant and seed. This is the seed's number, from 1."""


@dataclass(frozen=True)
class RoundView:
    number: int | None
    """None until it starts."""
    joins: bool
    """Its entrants are latecomers to that round."""
    recurs: str | None
    named: list[str]
    """Empty if everyone is entered."""
    left_out: dict[str, str]
    """By entry, why it couldn't play."""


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
    """A round has none until it starts."""
    round: RoundView | None = None
    played: int = 0
    """How many of its `total` entries are done."""
    total: int = 0


def schedules_table(schedules: list[ScheduleView]) -> Table:
    rows = [
        (
            each.id,
            each.kind,
            f"{each.season}/{each.course}",
            _round_number(each),
            _starts(each),
            each.state,
            f"{each.played} of {each.total}" if each.total else None,
        )
        for each in schedules
    ]
    return Table(("id", "kind", "course", "round", "starts", "state", "played"), rows)


def entries_table(schedule: ScheduleView) -> Table:
    """Every agent's result, tokens and cost, without the columns that are wholly blank."""
    number = _round_number(schedule)
    facts = schedule.course, number and f"round {number}", _starts(schedule), schedule.state
    title = f"{schedule.kind} {schedule.id}: {', '.join(filter(None, facts))}"
    problems = [f"{each.entrant}: {each.problem}" for each in schedule.entries if each.problem]
    if schedule.round:
        problems += [f"{name} is left out: {why}" for name, why in schedule.round.left_out.items()]
        if schedule.state == "waiting":
            who = ", ".join(schedule.round.named) or "everyone who has an agent"
            problems.append(f"It enters {who}, and pins their agents when it starts.")
    return Table.of([*map(_cells, schedule.entries)], title, "\n".join(problems))


def _round_number(schedule: ScheduleView) -> str | None:
    played = schedule.round
    return f"{played.number}{' (joined)' * played.joins}" if played and played.number else None


def _starts(schedule: ScheduleView) -> str:
    recurs = schedule.state == "waiting" and schedule.round and schedule.round.recurs
    return f"{schedule.when}, then {recurs}" if recurs else schedule.when


def _cells(entry: EntryView) -> dict[str, Cell]:
    agent, run = entry.agent, entry.run
    result = (run and run.result) or {}
    return {
        "entrant": entry.entrant,
        "seed": entry.seed,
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
