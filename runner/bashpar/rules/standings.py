"""Folds an entrant's runs on one course into all that the boards need of them.

A standing has a fixed size, so a board costs the same however many runs lie behind it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from bashpar.rules.confirmation import Confirmation, confirm, deciding_repeats
from bashpar.rules.facts import RunFacts


@dataclass(frozen=True)
class Result:
    """A published run's totals. It says nothing of single rooms, so a holdout's can be shown."""

    run: str
    to_par: int
    seconds: float
    confirmation: Confirmation
    finished: bool
    """Every room was cleared. Otherwise the run is a DNF."""
    tokens: int | None
    reported_tokens: int | None
    cost_usd: float | None
    outage: bool
    abandoned: bool


@dataclass(frozen=True)
class Best:
    official: Result | None = None
    provisional: Result | None = None
    """Present only if it beats the official one."""


@dataclass(frozen=True)
class Standing:
    entrant: str
    runs: int
    """Every run that was opened, published yet or not, apart from repeats and void ones."""
    baseline: Result | None
    """None while the first run waits for its audit or a ruling. No later run stands in for it."""
    score: Best
    tokens: Best
    self_reported: Result | None
    """The finished run with the fewest tokens by the entrant's own count."""


def results(runs: Sequence[RunFacts]) -> list[Result]:
    """Return the numbers that one entrant has published on one course, oldest first."""
    repeats = deciding_repeats(runs)
    return [
        Result(
            run=run.id,
            to_par=run.to_par,
            seconds=run.seconds,
            confirmation=confirm(run, repeats.get(run.id)),
            finished=run.status == "cleared" and all(run.cleared),
            tokens=run.tokens,
            reported_tokens=run.reported_tokens,
            cost_usd=run.cost_usd,
            outage=run.outage,
            abandoned=run.abandoned,
        )
        for run in sorted(runs, key=lambda run: run.number)
        if run.counts and run.publication == "published" and run.to_par is not None
    ]


def standing(runs: Sequence[RunFacts]) -> Standing | None:
    """Fold one entrant's runs on one course of one season. None until one is published."""
    published = results(runs)
    if not published:
        return None
    counted = [run for run in runs if run.counts]
    first = min(counted, key=lambda run: run.number)
    finished = [each for each in published if each.finished and each.confirmation != "unconfirmed"]
    return Standing(
        entrant=first.entrant,
        runs=len(counted),
        baseline=published[0] if published[0].run == first.id else None,
        score=_best(published, lambda each: each.to_par),
        tokens=_best([each for each in finished if each.tokens], lambda each: each.tokens or 0),
        self_reported=min(
            (each for each in finished if each.reported_tokens),
            key=lambda each: each.reported_tokens or 0,
            default=None,
        ),
    )


def standings(runs: Iterable[RunFacts], course: str) -> list[Standing]:
    """Fold a whole season's runs into every entrant's standing on the course."""
    by_entrant = defaultdict(list)
    for run in runs:
        if run.course == course:
            by_entrant[run.entrant].append(run)
    return [found for name in sorted(by_entrant) if (found := standing(by_entrant[name]))]


def _best(candidates: Sequence[Result], measure: Callable[[Result], int]) -> Best:
    ordered = sorted(candidates, key=lambda each: (measure(each), each.seconds))
    official = next((each for each in ordered if each.confirmation == "official"), None)
    provisional = next((each for each in ordered if each.confirmation == "provisional"), None)
    if official and provisional and measure(provisional) >= measure(official):
        provisional = None
    return Best(official, provisional)
