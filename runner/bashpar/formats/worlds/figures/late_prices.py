"""Prices published world runs whose model had no list price when they were played."""

import math
from collections.abc import Callable, Iterable
from functools import cache

from sqlmodel import col, select

from bashpar.agents.gateway.prices import Tariff
from bashpar.agents.gateway.providers import read_providers
from bashpar.rules.ledger import Entry
from bashpar.rules.usage import USAGE_KIND, Usage
from bashpar.runs.core import Core
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.worlds import LateCostRow


def price_late(core: Core, season: str) -> dict[str, float | None]:
    """Return the cost of each run that had none: None if it still has none. It blocks.

    The cost goes into the figures alone. A signed record never changes, and nor does a late cost.
    """
    core.seasons.get(season)
    home = core.settings.home
    listed_as = {name: each.prices_as for name, each in read_providers(home).providers.items()}

    @cache
    def tariff(provider: str, model: str) -> Tariff:
        return Tariff(home, listed_as.get(provider) or provider, model)

    costs = {
        run: _cost(core.ledgers.of_kind(run, USAGE_KIND), tariff) for run in _unpriced(core, season)
    }
    with core.database.write() as session:
        for run, cost in costs.items():
            if cost is not None:
                session.merge(LateCostRow(run=run, cost_usd=cost))
    return costs


def _unpriced(core: Core, season: str) -> list[str]:
    query = select(RunRow.id, RunRow.usage).where(
        RunRow.season == season,
        RunRow.format == "task",
        RunRow.mode == "ranked",
        RunRow.publication == "published",
        col(RunRow.id).not_in(select(LateCostRow.run)),
    )
    with core.database.read() as session:
        return [run for run, usage in session.exec(query) if usage and usage["cost_usd"] is None]


def _cost(exchanges: Iterable[Entry], tariff: Callable[[str, str], Tariff]) -> float | None:
    costs = []
    for exchange in exchanges:
        meta = exchange.header.meta
        usage = Usage.from_meta(meta)
        details = {name: meta.get(name, 0) for name in ("long_writes", "reasoning")}
        if usage.cost_usd is not None:
            costs.append(usage.cost_usd)
        elif rates := tariff(meta["provider"], meta["model"]).rates(usage.tokens - usage.output):
            costs.append(rates.cost_usd(usage, **details))
        else:
            return None
    return math.fsum(costs)
