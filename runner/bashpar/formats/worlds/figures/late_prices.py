"""Prices published world runs whose model had no list price when they were played."""

import math
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

from bashpar.agents.gateway.prices import Tariff
from bashpar.agents.gateway.providers import read_providers
from bashpar.league.run_queries import published_tasks
from bashpar.rules.ledger import Entry
from bashpar.rules.usage import USAGE_KIND, Usage
from bashpar.seasons.manifest import Manifest
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.tables.worlds import LateCostRow


def price_late(
    database: Database, ledgers: LedgerReader, home: Path, manifest: Manifest
) -> dict[str, float | None]:
    """Return the cost of each run that had none: None if it still has none. It blocks.

    The cost goes into the figures alone. A signed record never changes, and nor does a late cost.
    """
    tariff = cache(partial(read_providers(home).tariff, home))
    with database.read() as session:
        runs = [row for row, late in published_tasks(session, season=manifest.name) if not late]
    unpriced = [row.id for row in runs if row.usage and row.usage["cost_usd"] is None]
    costs = {run: _cost(ledgers.of_kind(run, USAGE_KIND), tariff) for run in unpriced}
    with database.write() as session:
        for run, cost in costs.items():
            if cost is not None:
                session.merge(LateCostRow(run=run, cost_usd=cost))
    return costs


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
