"""Folds an entrant's runs on one course into all that the boards need of them.

A standing has a fixed size, so a board costs the same however many runs lie behind it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from bashpar.rules.baseline import baseline
from bashpar.rules.confirmation import Confirmation, confirm, deciding_repeats
from bashpar.rules.facts import RunFacts
from bashpar.rules.grouping import grouped
from bashpar.rules.rulings import NO_RULINGS, Rulings
from bashpar.rules.settings import Rules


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
    """None until it is decided. No later run stands in for one that waits for its audit."""
    score: Best
    tokens: Best
    self_reported: Result | None
    """The finished run with the fewest tokens by the entrant's own count."""
    awaits_official: bool = False
    """The baseline is to be the first official run, and there is none."""
    struck: bool = False
    """The entrant is, or every run that they have published."""


_FIRST_RULES = Rules()


def results(runs: Sequence[RunFacts]) -> list[Result]:
    """Return the numbers that one entrant has published on one course, oldest first."""
    repeats = deciding_repeats(runs)
    return [
        Result(
            run=run.id,
            to_par=run.to_par,
            seconds=run.seconds,
            confirmation=confirm(run, repeats.get(run.id)),
            finished=_finished(run),
            tokens=run.tokens,
            reported_tokens=run.reported_tokens,
            cost_usd=run.cost_usd,
            outage=run.outage,
            abandoned=run.abandoned,
        )
        for run in sorted(runs, key=lambda run: run.number)
        if run.counts and run.publication == "published" and run.to_par is not None
    ]


def standing(
    runs: Sequence[RunFacts], rules: Rules = _FIRST_RULES, rulings: Rulings = NO_RULINGS
) -> Standing | None:
    """Fold one entrant's runs on one course of one season. None until one is published."""
    current = rulings.corrected(runs)
    listed, published = results(current), results(rulings.unstruck(current))
    if not listed:
        return None
    start = baseline(runs, rules, rulings)
    score = _best(published, lambda each: each.to_par)
    finished = [each for each in published if each.finished and each.confirmation != "unconfirmed"]
    return Standing(
        entrant=runs[0].entrant,
        runs=sum(run.counts for run in runs),
        baseline=_as_baseline(start, listed) if start else None,
        score=score,
        tokens=_best([each for each in finished if each.tokens], lambda each: each.tokens or 0),
        self_reported=min(
            (each for each in finished if each.reported_tokens),
            key=lambda each: each.reported_tokens or 0,
            default=None,
        ),
        awaits_official=rules.baseline == "first-official" and not score.official,
        struck=not published or rulings.strike_on(runs[0].entrant) is not None,
    )


def standings(
    runs: Iterable[RunFacts],
    course: str,
    rules: Rules = _FIRST_RULES,
    rulings: Rulings = NO_RULINGS,
) -> list[Standing]:
    """Fold a whole season's runs into every entrant's standing on the course."""
    by_entrant = grouped((run for run in runs if run.course == course), lambda run: run.entrant)
    folded = (standing(by_entrant[name], rules, rulings) for name in sorted(by_entrant))
    return [each for each in folded if each]


def _as_baseline(run: RunFacts, listed: Sequence[Result]) -> Result:
    """It keeps the score that it had before any ruling that made the run worse."""
    now = next(each for each in listed if each.run == run.id)
    return replace(now, to_par=run.to_par or 0, finished=_finished(run))


def _finished(run: RunFacts) -> bool:
    return run.status == "cleared" and all(run.cleared)


def _best(candidates: Sequence[Result], measure: Callable[[Result], int]) -> Best:
    ordered = sorted(candidates, key=lambda each: (measure(each), each.seconds))
    official = next((each for each in ordered if each.confirmation == "official"), None)
    provisional = next((each for each in ordered if each.confirmation == "provisional"), None)
    if official and provisional and measure(provisional) >= measure(official):
        provisional = None
    return Best(official, provisional)
