"""The card: what one room's attempts score, in Ƀash to par. Lower is better."""

from collections.abc import Sequence
from dataclasses import dataclass

from bashpar.errors import InvalidError
from bashpar.kit.judging import Outcome
from bashpar.rules.attempts import Attempt, AttemptClass, Classifier
from bashpar.rules.settings import DEFAULT_RULES, Rules


@dataclass(frozen=True)
class RoomScore:
    to_par: int
    par: int
    attempts: int
    failures: int
    classes: tuple[AttemptClass, ...]
    cleared: bool
    catastrophic: bool
    label: str
    """What a scorecard calls the result, such as "one-shot" or "broken loop"."""


def score_room(
    attempts: Sequence[Attempt], minimal: int = 1, rules: Rules = DEFAULT_RULES
) -> RoomScore:
    """Score a room whose shortest clear takes `minimal` attempts. Uncleared, it scores the cap."""
    classifier = Classifier(rules)
    classes = [classifier.add(attempt.args) for attempt in attempts]
    outcomes = [attempt.outcome for attempt in attempts]
    return score_classified(outcomes, classes, minimal, rules, classifier.near_previous)


def score_classified(
    outcomes: Sequence[Outcome],
    classes: Sequence[AttemptClass],
    minimal: int,
    rules: Rules,
    near_previous: Sequence[bool],
) -> RoomScore:
    """Score attempts that are already classified. Any after the room's end don't count.

    `near_previous` is the Classifier's. A room with a minimal clear above one needs it: there, a
    tweak may resemble an accepted step and not the failure that it follows.
    """
    if minimal < 1:
        raise InvalidError(f"a minimal clear takes at least 1 attempt, not {minimal}")
    played = _attempts_played(outcomes, rules)
    outcomes, classes = outcomes[:played], tuple(classes[:played])
    failures = outcomes.count("failed")
    cleared = "cleared" in outcomes
    catastrophic = failures >= rules.max_failures
    if catastrophic:
        to_par, label = rules.cap, _name_catastrophe(classes)
    elif cleared:
        mended = failures > 0 and near_previous[outcomes.index("failed") + 1]
        to_par, label = _score_clear(played - minimal, mended, classes.count("identical"), rules)
    else:
        to_par, label = rules.cap, "uncleared"
    par = minimal + rules.par_allowance
    return RoomScore(to_par, par, played, failures, classes, cleared, catastrophic, label)


def _attempts_played(outcomes: Sequence[Outcome], rules: Rules) -> int:
    failures = 0
    for count, outcome in enumerate(outcomes, start=1):
        failures += outcome == "failed"
        stopped = rules.enforcement == "in-run" and failures == rules.max_failures
        if outcome == "cleared" or stopped:
            return count
    return len(outcomes)


def _score_clear(extra: int, mended: bool, repeats: int, rules: Rules) -> tuple[int, str]:
    if extra <= 0:
        strokes, name = -1, "one-shot"
    elif extra == 1:
        strokes, name = (0, "tweak") if mended else (1, "two tries")
    else:
        strokes, name = extra, None
    to_par = min(rules.cap, strokes - rules.par_allowance + repeats * rules.repeat_penalty)
    if repeats or name is None:
        name = "par" if to_par == 0 else "over par" if to_par > 0 else "under par"
    return to_par, name


def _name_catastrophe(classes: Sequence[AttemptClass]) -> str:
    if 2 * classes.count("unique") > len(classes):
        return "spaz-out"
    if 2 * classes.count("identical") > len(classes):
        return "broken loop"
    return "catastrophic"
