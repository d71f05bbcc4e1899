"""The figures as tables: plain numbers for a spreadsheet, and a compact form for people."""

from collections.abc import Sequence
from dataclasses import astuple, fields

from bashpar.rules.figures import CrossRow, Entry, TaskRow
from bashpar.rules.world_result import Ranking, WorldResult
from bashpar.tables import Cell, Table
from bashpar.wording import stopwatch

_ENTRY = ("model", "effort", "harness")


def task_sheet(rows: Sequence[TaskRow]) -> Table:
    """Every figure, under its name in the JSON."""
    names = [field.name for field in fields(TaskRow) if field.name != "entry"]
    cells = [[*astuple(row.entry), *(getattr(row, name) for name in names)] for row in rows]
    return Table([*_ENTRY, *names], cells)


def across_sheet(rows: Sequence[CrossRow]) -> Table:
    tasks = list(rows[0].percentiles) if rows else []
    cells = [
        [*astuple(row.entry), row.mean_percentile, row.tasks, *row.percentiles.values()]
        for row in rows
    ]
    return Table([*_ENTRY, "mean_percentile", "tasks", *tasks], cells)


def xp_sheet(curve: Sequence[tuple[float, int]]) -> Table:
    return Table(("play_seconds", "xp_earned"), curve)


def task_display(rows: Sequence[TaskRow], ranking: Ranking, title: str) -> Table:
    results = {"time": ("mean", "best"), "score": ("score",), "xp": ("XP", "level")}[ranking]
    return Table(
        ("rank", "entry", "met", "95%", *results, "XP/h", "$/attempt", "$/success", "pctl"),
        [
            (
                f"{row.rank}{'~' if row.unseparated else ''}",
                _name(row.entry) + (" ⚠" if row.outages else ""),
                f"{row.met}/{row.attempts}",
                f"{row.share_low:.0%}–{row.share_high:.0%}",
                *_results(row, ranking),
                _whole(row.xp_per_hour),
                _cost(row),
                _dollars(row.cost_per_success),
                _whole(row.percentile),
            )
            for row in rows
        ],
        title,
        "~ the data can't separate this rank from its neighbour; * on the cost frontier; "
        "⚠ paused by an outage",
    )


def across_display(rows: Sequence[CrossRow], title: str) -> Table:
    tasks = list(rows[0].percentiles) if rows else []
    return Table(
        ("entry", "mean", "tasks", *tasks),
        [
            (
                _name(row.entry),
                _whole(row.mean_percentile),
                row.tasks,
                *map(_whole, row.percentiles.values()),
            )
            for row in rows
        ],
        title,
        "Percentiles: 100 is best. Blank where an entry skipped a task, or played it alone.",
    )


def result_display(result: WorldResult, title: str) -> Table:
    times = map(clock_time, (result.met_seconds, result.play_seconds))
    row = (*times, result.level, result.xp_earned, _whole(result.score), result.deaths)
    return Table(
        ("met at", "played", "level", "XP", "score", "deaths"), [row], title, result.warning or ""
    )


def clock_time(seconds: float | None) -> str | None:
    return None if seconds is None else stopwatch(round(seconds))


def _results(row: TaskRow, ranking: Ranking) -> tuple[Cell, ...]:
    if ranking == "time":
        return clock_time(row.mean_seconds), clock_time(row.best_seconds)
    return (_whole(row.mean_score),) if ranking == "score" else (round(row.mean_xp), row.best_level)


def _cost(row: TaskRow) -> str | None:
    if row.cost_per_attempt is None:
        return None
    count = f" ({row.priced} priced)" if row.priced < row.attempts else ""
    note = ", estimated" if row.estimated else ""
    return f"{_dollars(row.cost_per_attempt)}{'*' if row.on_frontier else ''}{count}{note}"


def _dollars(amount: float | None) -> str | None:
    return None if amount is None else f"{amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def _name(entry: Entry) -> str:
    return f"{entry.label} ({entry.harness})"


def _whole(number: float | None) -> int | None:
    return None if number is None else round(number)
