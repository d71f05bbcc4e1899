"""The figures of a season's world tasks, from its published runs. Every function blocks."""

from collections import defaultdict

import msgspec

from bashpar.errors import NotFoundError
from bashpar.files import require_known
from bashpar.formats.worlds.figures.shapes import Attempt, TaskFigures, TaskSummary
from bashpar.formats.worlds.judge.sampler import SAMPLE_KIND
from bashpar.league.disclosure import task_cost
from bashpar.league.ruling_chain import rulings_on
from bashpar.league.run_queries import published_tasks
from bashpar.rules.figures import CrossRow, Entry, TaskRow, Trial, cross_task_table, task_table
from bashpar.rules.goals import parse_goal
from bashpar.rules.samples import Sample
from bashpar.rules.world_result import Ranking, WorldResult, xp_by_time
from bashpar.seasons.manifest import Manifest, TaskPin
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.worlds import LateCostRow

REMOTE = "remote"


def task_summaries(manifest: Manifest) -> list[TaskSummary]:
    return [_summary(name, pin) for name, pin in manifest.tasks.items()]


def task_pin(manifest: Manifest, task: str) -> TaskPin:
    require_known(task, manifest.tasks, f"{manifest.name} has no world task", if_none="it has none")
    return manifest.tasks[task]


def task_figures(database: Database, manifest: Manifest, task: str) -> TaskFigures:
    summary = _summary(task, task_pin(manifest, task))
    attempts = _attempts(database, season=manifest.name, course=task)[task]
    return TaskFigures(summary, _rank(attempts, summary.ranking), attempts)


def across_tasks(database: Database, manifest: Manifest) -> list[CrossRow]:
    """Return each entry's percentiles in the tasks that have been played."""
    pins, played = manifest.tasks, _attempts(database, season=manifest.name)
    return cross_task_table(
        {task: _rank(played[task], pin.rules.ranking) for task, pin in pins.items() if played[task]}
    )


def xp_curve(ledgers: LedgerReader, row: RunRow) -> list[tuple[float, int]]:
    """Return up to 200 pairs of play seconds and XP earned, for a live run too."""
    if row.format != "task":
        raise NotFoundError(f"run {row.id} plays a course; only world tasks earn XP")
    samples = [entry.data(Sample) for entry in ledgers.spread(row.id, SAMPLE_KIND, 200)]
    return xp_by_time(samples, msgspec.convert(row.result, WorldResult | None))


def _summary(name: str, pin: TaskPin) -> TaskSummary:
    rules = pin.rules
    return TaskSummary(
        name=name,
        title=pin.definition["title"],
        goal=rules.goal,
        goal_in_words=parse_goal(rules.goal).describe(),
        time_limit_seconds=rules.time_limit_seconds,
        hardcore=rules.hardcore,
        ranking=rules.ranking,
        server=pin.definition["world"]["server"],
    )


def _rank(attempts: list[Attempt], ranking: Ranking) -> list[TaskRow]:
    return task_table((attempt.trial for attempt in attempts), ranking)


def _attempts(database: Database, **equal: str) -> defaultdict[str, list[Attempt]]:
    by_task = defaultdict(list)
    with database.read() as session:
        rulings = rulings_on(session, equal["season"], [])
        for row, late in published_tasks(session, **equal):
            if rulings.strike_on(row.entrant, row.id):
                continue
            # A repeat is left out because its agent has already seen that seed's island.
            if row.status != "void" and not row.repeat_of:
                by_task[row.course].append(
                    Attempt(row.id, row.entrant, row.status, _trial(row, late))
                )
    return by_task


def _trial(row: RunRow, late: LateCostRow | None) -> Trial:
    result = msgspec.convert(row.result or {}, WorldResult)
    if row.agent is None:
        # Nobody saw which model a remote agent used, or what it cost.
        return Trial(Entry(row.entrant, harness=REMOTE), result)
    agent = row.agent
    # Ready-made harnesses are the same for everyone; an entrant's own code is a harness apart.
    harness = agent["harness"]
    if harness == "custom":
        harness = f"{row.entrant}/{agent['name']}"
    entry = Entry(agent["model"] or "no model", agent["effort"], harness)
    estimated = bool(row.usage and row.usage.get("estimated"))
    return Trial(entry, result, task_cost(row, late), row.outage, estimated)
