"""An eval's report as tables: for a terminal, and every cell for a spreadsheet."""

from bashpar.rules.estimates import Estimate
from bashpar.rules.eval_report import EvalCell, EvalReport
from bashpar.rules.evals import EvalProgress
from bashpar.tables import Cell, Table, ToPar, moment

_VOID_SHOWN = 10


def agents_table(report: EvalReport) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "agent": agent.name,
            "runs": agent.runs,
            "to par": _shown(agent.to_par, "{:+.2f}"),
            "cleared": _shown(agent.cleared, "{:.0%}"),
            "first try": _shown(agent.first_try, "{:.0%}"),
            "tokens": _shown(agent.tokens, "{:,.0f}"),
            "$ a run": _shown(agent.cost_per_run, "{:.3g}"),
        }
        for agent in report.agents
    ]
    return Table.of(rows, f"Eval {report.id}: means for one run (95% intervals)")


def rooms_table(report: EvalReport) -> Table:
    rows = [
        (
            each.room,
            each.agent,
            f"{each.to_par.mean:+.2f}" if each.to_par else None,
            f"{each.cleared}/{each.runs}",
            f"{each.first_try}/{each.runs}",
            _lead(each.worst[0]) if each.worst else None,
        )
        for each in report.rooms
    ]
    hint = "`bashpar runs show RUN` shows a run, and `bashpar agent logs RUN` what its agent said."
    return Table(
        ("room", "agent", "to par", "cleared", "first try", "worst run"),
        rows,
        caption=hint if any(each.worst for each in report.rooms) else "",
    )


def void_table(report: EvalReport) -> Table:
    rows = [(c.run, c.agent, c.room, str(c.seed), c.reason) for c in report.void[-_VOID_SHOWN:]]
    more = f"The last {_VOID_SHOWN}; --json has all." if len(report.void) > _VOID_SHOWN else ""
    return Table(("void run", "agent", "room", "seed", "cause"), rows, caption=more)


def cells_table(report: EvalReport) -> Table:
    columns = list(EvalCell.__dataclass_fields__)
    return Table(columns, [[getattr(cell, name) for name in columns] for cell in report.cells])


def evals_table(evals: list[EvalProgress]) -> Table:
    rows = [
        (
            each.id,
            ", ".join(each.agents),
            moment(each.created_at),
            f"{each.played:,} of {each.total:,}",
            each.spent_usd or None,
            each.state,
        )
        for each in evals
    ]
    return Table(("eval", "agents", "started", "played", "spent $", "state"), rows)


def _shown(estimate: Estimate | None, form: str) -> str | None:
    if estimate is None:
        return None
    mean, low, high = map(form.format, (estimate.mean, estimate.low, estimate.high))
    return f"{mean} ({low} to {high})"


def _lead(cell: EvalCell) -> str:
    return f"{cell.run} {ToPar(cell.to_par or 0)}, seed {cell.seed}"
