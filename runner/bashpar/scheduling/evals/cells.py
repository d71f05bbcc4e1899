"""An eval's cells, each with the run that stands for it. Every function blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlmodel import Session

from bashpar.league.run_queries import scheduled_runs
from bashpar.rules.eval_report import EvalCell
from bashpar.rules.evals import Seeds
from bashpar.scheduling.evals.workload import grid_of, was_cut_short
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.evals import EvalRow


def read_cells(
    session: Session, schedule: ScheduleRow, row: EvalRow, only: Sequence[int] | None = None
) -> tuple[list[EvalCell], list[EvalCell]]:
    """Return all the cells, or those with these numbers; and every void try at one of them."""
    queued = _queued(schedule, row, range(grid_of(schedule, row).size) if only is None else only)
    cells, void = dict(queued), []
    for claim, run in scheduled_runs(session, row.id, entries=only):
        cell = unplayed = queued[claim.entry]
        if run:
            cell = _played(unplayed, run)
        elif claim.closed:
            cell = replace(unplayed, status="deleted")
        if cell.status == "void":
            void.append(cell)
        cells[claim.entry] = unplayed if cell.status == "void" and not claim.closed else cell
    return list(cells.values()), void


def page_of_cells(
    session: Session, schedule: ScheduleRow, row: EvalRow, agent: str, room: str, wanted: range
) -> tuple[list[EvalCell], int]:
    """Return some of the cells of this agent and room, where "" is any, and how many there are."""
    grid = grid_of(schedule, row)
    # The grid goes through every agent and room before it moves on to the next seed or repeat.
    cycle = grid.agents * grid.rooms
    first = _queued(schedule, row, range(cycle)).items()
    matching = [at for at, each in first if agent in ("", each.agent) and room in ("", each.room)]
    count = len(matching) * grid.seeds * grid.repeats
    places = (divmod(nth, len(matching)) for nth in wanted if nth < count)
    numbers = [cycles * cycle + matching[within] for cycles, within in places]
    return read_cells(session, schedule, row, numbers)[0], count


def _queued(schedule: ScheduleRow, row: EvalRow, numbers: Iterable[int]) -> dict[int, EvalCell]:
    grid, seeds, cells = grid_of(schedule, row), Seeds(row.seeds), {}
    agents, rooms = schedule.entries, row.rooms
    for number in numbers:
        place = grid.place(number)
        agent, room = agents[place.agent]["label"], rooms[place.room]["name"]
        cells[number] = EvalCell(agent, room, seeds.as_written(place.seed), place.repeat + 1)
    return cells


def _played(cell: EvalCell, run: RunRow) -> EvalCell:
    if was_cut_short(run.status, run.reason):
        return cell
    rooms = run.card["rooms"] if run.card else []
    cleared = run.status != "void" and bool(rooms) and all(run.cleared)
    return replace(
        cell,
        run=run.id,
        status=run.status,
        to_par=run.to_par,
        cleared=cleared,
        first_try=cleared and not any("failed" in room["outcomes"] for room in rooms),
        tokens=run.tokens,
        cost_usd=run.cost_usd,
        seconds=run.seconds if run.ended_at else None,
        reason=None if cleared else run.reason,
    )
