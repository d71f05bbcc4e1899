"""The site's charts. On each of them, higher is better."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from operator import attrgetter

from bashpar.rules.boards import Row
from bashpar.rules.estimates import Estimate
from bashpar.rules.eval_report import AgentFigures
from bashpar.rules.figures import TaskRow
from bashpar.rules.standings import Result
from bashpar.rules.world_result import Ranking
from bashpar.web import formats
from bashpar.web.plots import Axis, Dot, Plot, frontier_plot, linear_ticks, log_ticks, time_ticks
from bashpar.web.templating import link

_WIDE_RANGE = 20
"""Costs that differ by this factor go on a logarithmic axis."""


def journey_axis(rows: Sequence[Row]) -> Axis:
    """The one scale of a board's lines from baseline to best. Par is always on it."""
    results = (each for row in rows for each in (row.baseline, row.result, row.provisional))
    scores = [0, *(each.to_par for each in results if each)]
    return _score_axis([min(scores) - 1, max(scores) + 1])


def season_chart(results: Sequence[Result], baseline: Result | None) -> Plot:
    dots = [
        Dot(
            number,
            result.to_par,
            result.confirmation,
            f"{formats.to_par(result.to_par)}, {result.confirmation}",
            href=link("runs", result.run),
        )
        for number, result in enumerate(results, start=1)
    ]
    return Plot(
        Axis("published runs, in order", linear_ticks([1, len(results)]), formats.number),
        _score_axis(linear_ticks([0, *(result.to_par for result in results)])),
        line=[(dot.x, dot.y) for dot in dots],
        dots=dots,
        levels={"par": 0} | ({"baseline": baseline.to_par} if baseline else {}),
    )


def xp_chart(curve: Sequence[tuple[float, int]]) -> Plot | None:
    if len(curve) < 2:
        return None
    seconds, xp = curve[-1]
    return Plot(
        Axis("play time", time_ticks(seconds), formats.clock),
        Axis("XP earned", linear_ticks([0, xp]), formats.number),
        line=curve,
        dots=[Dot(seconds, xp, "official", f"{xp:,} XP at {formats.clock(seconds)}")],
        filled=True,
    )


def cost_chart(rows: Sequence[TaskRow], ranking: Ranking) -> Plot | None:
    """Plot the priced entries, lettered in the order of the rows. The line joins the frontier."""
    priced = [(row.cost_per_attempt, row) for row in rows if row.cost_per_attempt is not None]
    if not priced:
        return None
    y, result_of = _result_axis([row for _, row in priced], ranking)
    dots = [
        Dot(
            cost,
            result_of(row),
            "official" if row.on_frontier else "provisional",
            f"{row.entry.label}: {formats.dollars(cost)}, {y.write(result_of(row))}",
        )
        for cost, row in priced
    ]
    return frontier_plot(_cost_axis([cost for cost, _ in priced]), y, dots)


def interval_axis(estimates: Iterable[Estimate | None]) -> Axis:
    """The one scale of a table's intervals. Zero is always on it."""
    ends = [0, *(end for each in estimates if each for end in (each.low, each.high))]
    return Axis("", [min(ends) - 0.5, max(ends) + 0.5], formats.signed)


def eval_cost_chart(agents: Sequence[AgentFigures]) -> Plot | None:
    """Plot the priced agents, each with its interval. The line joins the frontier."""
    priced = [
        (each.name, each.cost_per_run.mean, each.to_par)
        for each in agents
        if each.cost_per_run and each.to_par
    ]
    if not priced:
        return None
    points = [(cost, score.mean) for _, cost, score in priced]
    beaten = {b for a, b in product(points, points) if a[0] <= b[0] and a[1] <= b[1] and a != b}
    dots = [
        Dot(
            cost,
            score.mean,
            "provisional" if (cost, score.mean) in beaten else "official",
            f"{name}: {formats.dollars(cost)}, {formats.signed(score.mean)}",
            span=(score.low, score.high),
        )
        for name, cost, score in priced
    ]
    y = _score_axis(linear_ticks([end for _, _, each in priced for end in (each.low, each.high)]))
    return frontier_plot(_cost_axis([cost for cost, _ in points], "run"), y, dots)


def _score_axis(ticks: list[float]) -> Axis:
    return Axis("Ƀash to par", ticks[::-1], lambda score: formats.to_par(int(score)))


def _cost_axis(costs: Sequence[float], per: str = "attempt") -> Axis:
    if min(costs) > 0 and max(costs) / min(costs) >= _WIDE_RANGE:
        return Axis(f"cost per {per}, log scale", log_ticks(costs), formats.dollars, True)
    return Axis(f"cost per {per}", linear_ticks([0, *costs], 0.000001), formats.dollars)


def _result_axis(
    rows: Sequence[TaskRow], ranking: Ranking
) -> tuple[Axis, Callable[[TaskRow], float]]:
    """Choose the figure that orders these rows."""
    if ranking != "time":
        title, figure = ("mean XP", "mean_xp") if ranking == "xp" else ("mean score", "mean_score")
        values = {row: getattr(row, figure) or 0.0 for row in rows}
        return Axis(title, linear_ticks([0, *values.values()]), formats.number), values.__getitem__
    if len({row.share_met for row in rows}) > 1 or not rows[0].met:
        share = Axis("share of attempts met", [0, 0.25, 0.5, 0.75, 1], formats.percent)
        return share, attrgetter("share_met")
    ticks = time_ticks(max(row.mean_seconds or 0 for row in rows))
    return Axis("mean time to the goal", ticks[::-1], formats.clock), attrgetter("mean_seconds")
