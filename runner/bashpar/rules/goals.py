"""The goal language of world tasks."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from bashpar.errors import InvalidError
from bashpar.rules.samples import Sample, Watch

HEIRLOOM = 7
_BEYOND_REACH_XP_PER_HOUR = 10**8
_QUALITIES = ("poor", "common", "uncommon", "rare", "epic", "legendary", "artifact", "heirloom")

# A number past its column's range could never be met.
_TINY = range(1, 2**8)
_SMALL = range(1, 2**16)
_INT = range(1, 2**32)


class _Form(NamedTuple):
    syntax: str
    wording: str
    ids: range | None = None
    amounts: range | None = None


_FORMS = {
    "zone": _Form("zone:<id>", "be in zone {id}", ids=_SMALL),
    "checkpoints": _Form("checkpoints", "reach every checkpoint, in any order"),
    "quest": _Form("quest:<id>", "complete quest {id}", ids=_INT),
    "achievement": _Form("achievement:<id>", "earn achievement {id}", ids=_SMALL),
    "level": _Form("level:<n>", "reach level {amount}", amounts=_TINY),
    "quests": _Form("quests:<n>", "have {amount:,} or more quests completed", amounts=_INT),
    "achpoints": _Form("achpoints:<n>", "have {amount:,} achievement points", amounts=_INT),
    "item": _Form("item:<entry>", "hold item {id}", ids=_INT),
    "quality": _Form("quality:<n>", "hold an item of {quality}", amounts=range(len(_QUALITIES))),
    "skill": _Form("skill:<id>:<n>", "raise skill {id} to {amount}", ids=_SMALL, amounts=_SMALL),
    "money": _Form("money:<copper>", "hold {amount:,} copper", amounts=range(1, 2**31 - 1)),
    "score": _Form("score:<n>", "earn {amount:,} XP per hour", amounts=range(1, 10**30)),
}


@dataclass(frozen=True)
class Goal:
    kind: str
    id: int | None = None
    """The zone, quest, achievement, item or skill that the goal names."""
    amount: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.kind, self.id, self.amount) if part is not None)

    def describe(self) -> str:
        """Word the goal as an order, such as "reach level 10"."""
        if self.kind == "score" and (self.amount or 0) >= _BEYOND_REACH_XP_PER_HOUR:
            return "earn as much XP per hour as possible"
        quality = ""
        if self.kind == "quality" and self.amount is not None:
            better = "" if self.amount == HEIRLOOM else " or better"
            quality = f"{_QUALITIES[self.amount]} quality{better}"
        return _FORMS[self.kind].wording.format(id=self.id, amount=self.amount, quality=quality)

    @property
    def watch(self) -> Watch:
        """The ids that a sample must list for this goal to be judged."""
        if self.id is None or self.kind == "zone":
            return Watch()
        return Watch(**{f"{self.kind}s": frozenset({self.id})})

    def met_by(self, sample: Sample) -> bool:
        """Say whether this sample alone meets the goal.

        It never does for `checkpoints` and `score`, which a `Tally` judges from the whole run.
        """
        amount = self.amount or 0
        match self.kind:
            case "zone":
                return sample.zone == self.id
            case "quest":
                return self.id in sample.quests
            case "achievement":
                return self.id in sample.achievements
            case "item":
                return self.id in sample.items
            case "level":
                return sample.level >= amount
            case "quests":
                return sample.quest_count >= amount
            case "achpoints":
                return (sample.achievement_points or 0) >= amount
            case "money":
                return sample.money >= amount
            case "skill":
                return any(skill == self.id and value >= amount for skill, value in sample.skills)
            case "quality":
                # Heirlooms are numbered last, but are a kind apart and no better than an epic.
                return any(held == amount or amount < held < HEIRLOOM for held in sample.qualities)
        return False


def parse_goal(text: str) -> Goal:
    """Read a goal such as `skill:186:75`. Letter case and blanks around each part are ignored.

    Raises:
        InvalidError: The text is not one of the twelve forms; the message lists them.
    """
    kind, *numbers = (part.strip() for part in text.lower().split(":", 3))
    form = _FORMS.get(kind)
    if form is None:
        raise _refusal(text, "unknown form")
    ranges = [allowed for allowed in (form.ids, form.amounts) if allowed]
    if len(numbers) != len(ranges):
        raise _refusal(text, f"write it as {form.syntax}")
    for number, allowed in zip(numbers, ranges, strict=True):
        if not re.fullmatch(r"[0-9]{1,30}", number) or int(number) not in allowed:
            problem = f"{form.syntax} takes a whole number from {allowed[0]} to {allowed[-1]}"
            raise _refusal(text, problem)
    return Goal(
        kind,
        id=int(numbers[0]) if form.ids else None,
        amount=int(numbers[-1]) if form.amounts else None,
    )


def _refusal(text: str, problem: str) -> InvalidError:
    forms = ", ".join(form.syntax for form in _FORMS.values())
    return InvalidError(f"goal {text[:60]!r}: {problem}. The valid forms are {forms}")
