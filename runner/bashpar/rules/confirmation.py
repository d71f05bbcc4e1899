"""A/A: a number is official once its entrant has repeated the run on the same seed."""

from collections.abc import Iterable
from typing import Literal

from bashpar.rules.facts import RunFacts

Confirmation = Literal["official", "provisional", "unconfirmed"]


def deciding_repeats(runs: Iterable[RunFacts]) -> dict[str, RunFacts]:
    """Map a run's id to its one repeat. A void repeat doesn't use up the chance."""
    repeats: dict[str, RunFacts] = {}
    for run in sorted(runs, key=lambda run: run.number):
        if run.repeat_of is not None and run.mode != "practice" and not run.void:
            repeats.setdefault(run.repeat_of, run)
    return repeats


def confirm(first: RunFacts, repeat: RunFacts | None) -> Confirmation:
    """A repeat decides nothing until it is published. Its score never matters, only its clears."""
    if repeat is None or repeat.publication != "published":
        return "provisional"
    return "official" if _rooms(repeat) and _rooms(first) <= _rooms(repeat) else "unconfirmed"


def _rooms(run: RunFacts) -> set[int]:
    return {index for index, cleared in enumerate(run.cleared) if cleared}
