"""Picks the run from which an entrant's growth on a course is counted."""

from collections.abc import Sequence

from bashpar.rules.confirmation import confirm, deciding_repeats
from bashpar.rules.facts import RunFacts
from bashpar.rules.rulings import Rulings
from bashpar.rules.settings import Rules


def baseline(runs: Sequence[RunFacts], rules: Rules, rulings: Rulings) -> RunFacts | None:
    """Return it with the score that counts, or None while it isn't decided.

    No ruling may buy headroom, so it is the best of all that the baseline has been or would be:
    before and after each ruling on a room, with and without the struck runs, and wherever moved.
    """
    choose = _first_run if rules.baseline == "first-run" else _first_official
    chosen: set[str | None] = set()
    candidates: list[RunFacts] = []
    for made, stage in rulings.stages(runs):
        chosen |= {move.run for move in rulings.baseline_moves if move.number <= made}
        chosen |= {run.id for run in (choose(stage), choose(rulings.unstruck(stage))) if run}
        candidates += (run for run in stage if run.id in chosen and _published(run))
    return min(reversed(candidates), key=_merit, default=None)


def _first_run(runs: Sequence[RunFacts]) -> RunFacts | None:
    first = min((run for run in runs if run.counts), key=lambda run: run.number, default=None)
    return first if first and _published(first) else None


def _first_official(runs: Sequence[RunFacts]) -> RunFacts | None:
    """Runs become official in the order of their repeats, so a late repeat moves nothing."""
    counted = {run.id: run for run in runs if run.counts}
    for repeated, repeat in deciding_repeats(runs).items():
        if (run := counted.get(repeated)) is None:
            continue
        confirmation = confirm(run, repeat) if _published(run) else "provisional"
        if confirmation == "provisional":
            return None
        if confirmation == "official":
            so_far = [each for each in counted.values() if each.number <= run.number]
            if not all(map(_published, so_far)):
                return None
            return min(so_far, key=lambda each: (each.to_par, -each.number))
    return None


def _published(run: RunFacts) -> bool:
    return run.counts and run.publication == "published" and run.to_par is not None


def _merit(run: RunFacts) -> tuple[int, int]:
    return run.to_par or 0, run.number
