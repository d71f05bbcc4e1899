"""An entrant's budget and places for hosted runs, on any number of managers. Everything blocks.

A run sets aside all that it may spend as it opens, and what is left returns when it ends.
So no model request waits for the database. Void and scheduled runs aren't charged.
"""

from collections.abc import Iterator
from pathlib import Path

from sqlmodel import Session

from bashpar.agents.gateway.prices import Rates
from bashpar.agents.gateway.providers import read_providers
from bashpar.agents.hosted.policy import read_policy
from bashpar.agents.hosted.versions import models_of, require_pinned
from bashpar.errors import ConflictError, InvalidError, NoPlaceError
from bashpar.league.admission import SOLVER_PIN
from bashpar.league.run_queries import held_usd, live_runs
from bashpar.league.seasons import Season
from bashpar.store.database import Database
from bashpar.store.tables.agents import HostedRunRow, ScheduledRunRow
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.league import EntrantRow

BUDGET_NAME = "the entrant's budget in dollars"


def admit(home: Path, session: Session, _: Season, run: RunRow) -> None:
    """Refuse a hosted run that has just been added, or set its money aside."""
    if run.agent is None or run.agent == SOLVER_PIN:
        return
    require_pinned(session, run.entrant, run.agent)
    if not run.schedule:
        _require_place(home, session, run.entrant)
        for model in models_of(run.agent):
            require_money(home, session, run.entrant, model)
    _enrol(home, session, run)


def _require_place(home: Path, session: Session, entrant: str) -> None:
    limit = read_policy(home).max_live_runs
    live = live_runs(session, entrant=entrant, schedule=None)
    if sum(run.agent not in (None, SOLVER_PIN) for run in live) > limit:
        raise NoPlaceError(f"you have reached the limit of {limit} live hosted runs")


def require_money(home: Path, session: Session, entrant: str, model: str) -> None:
    """Refuse a run that would get nothing, or less than it would once the live runs are over."""
    budgets, (spent, held) = read_providers(home).budgets, _spent_and_held(session, entrant)
    left = budgets.entrant_usd - spent - held
    if left > 0 and (left >= budgets.run_usd or not held):
        return
    if any(rates and (rates.input or rates.output) for rates in _rates(home, model)):
        raise (NoPlaceError if held else ConflictError)(
            f"of your budget of ${budgets.entrant_usd:,.2f}, ${spent:,.2f} is spent and "
            f"${held:,.2f} is held by your live runs; an admin can raise it"
        )


def require_price(home: Path, model: str) -> None:
    if None in _rates(home, model):
        raise InvalidError(
            f"the price of {model} isn't known, so no budget in dollars could hold; "
            "leave the budget out, or have an admin load a price with `bashpar prices`"
        )


def _rates(home: Path, model: str) -> Iterator[Rates | None]:
    config = read_providers(home)
    for name in config.offering(model, holdout=False):
        yield config.tariff(home, name, model).rates(0)


def hosting_record(database: Database, home: Path, run: RunRow) -> HostedRunRow:
    """Return the run's record. One that an earlier release was opening may have none yet."""
    with database.write() as session:
        return session.get(HostedRunRow, run.id) or _enrol(home, session, run)


def _enrol(home: Path, session: Session, run: RunRow) -> HostedRunRow:
    allowance = 0.0
    if run.agent and run.agent["model"] and not run.schedule:
        budgets = read_providers(home).budgets
        spent, held = _spent_and_held(session, run.entrant)
        left = budgets.entrant_usd - spent - held
        claim = session.get(ScheduledRunRow, run.id)
        if claim and claim.allowance_usd is not None:
            left = min(left, claim.allowance_usd)
        allowance = max(0, min(budgets.run_usd, left))
    hosted = HostedRunRow(run=run.id, entrant=run.entrant, allowance_usd=allowance)
    session.add(hosted)
    return hosted


def _spent_and_held(session: Session, entrant: str) -> tuple[float, float]:
    return session.get_one(EntrantRow, entrant).spent_usd, held_usd(session, entrant)
