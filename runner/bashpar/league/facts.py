"""From a run's row to the values that the pure rules take."""

from collections.abc import Mapping
from typing import Any, cast

from bashpar.rules.facts import Mode, Publication, RunFacts
from bashpar.store.tables.core import RunRow

_TOKEN_BUCKETS = ("input", "output", "cache_read", "cache_write")


def facts_of(row: RunRow) -> RunFacts:
    return RunFacts(
        id=row.id,
        entrant=row.entrant,
        course=row.course,
        mode=cast(Mode, row.mode),
        number=row.number,
        status=row.status,
        publication=cast(Publication, row.publication),
        to_par=row.to_par,
        cleared=tuple(row.cleared),
        seconds=row.seconds,
        repeat_of=row.repeat_of,
        tokens=_tokens(row.usage),
        reported_tokens=_tokens(row.reported_usage),
        cost_usd=row.usage.get("cost_usd") if row.usage else None,
        outage=row.outage,
        abandoned=row.abandoned,
    )


def _tokens(usage: Mapping[str, Any] | None) -> int | None:
    return sum(usage.get(bucket, 0) for bucket in _TOKEN_BUCKETS) if usage else None
