"""One seed's configuration format: its marks, its optional rules and its policies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bashpar.kit import Dice

RULES = ("continued", "trailing", "quotes", "types", "lists", "references", "inherit", "removal")

# No mark of one kind begins with a mark of another, so every mixture is unambiguous.
_MARKS = {
    "separator": ("=", ":", ":=", "=>", "::"),
    "comment": ("#", ";", "//", "%"),
    "continued": ("\\", "&", "..."),
    "quote": ('"', "'"),
    "escape": ("\\", "^"),
    "delimiter": (",", "|", "+"),
    "reference": ("$", "@", "*"),
    "inherit": ("extends", "from", "like"),
    "removal": ("!", "~", "?"),
}
_BRACKETS = (("[", "]"), ("[[", "]]"), ("<", ">"), ("<<", ">>"), ("{", "}"))
_TRUTHS = (("yes", "no"), ("on", "off"), ("true", "false"), ("enabled", "disabled"))
POLICIES = {
    "case": ("keep", "lower", "upper"),
    "repeat": ("first", "last"),
    "reopen": ("merge", "reset"),
    "empty": ("string", "null", "ignore"),
}


@dataclass(frozen=True)
class Dialect:
    root: str
    """The section that entries go in before any header."""
    rules: Sequence[str]
    marks: Mapping[str, str]
    policies: Mapping[str, str]
    joiner: str
    """What stands between the parts of a continued line."""
    units: Mapping[str, int]

    def key(self, written: str) -> str:
        cased = {"keep": written, "lower": written.lower(), "upper": written.upper()}
        return cased[self.policies["case"]]


def draw_dialect(dice: Dice, rule_count: int) -> Dialect:
    marks = {name: dice.pick(choices) for name, choices in _MARKS.items()}
    marks["open"], marks["close"] = dice.pick(_BRACKETS)
    marks["true"], marks["false"] = dice.pick(_TRUTHS)
    base = dice.pick((1000, 1024))
    return Dialect(
        root="".join(dice.pick("bdfgklmnprstvz") + dice.pick("aeiou") for _ in range(4)),
        rules=sorted(dice.sample(RULES, rule_count), key=RULES.index),
        marks=marks,
        policies={name: dice.pick(choices) for name, choices in POLICIES.items()},
        joiner=dice.pick(("", " ")),
        units=dice.pick(({"k": base, "M": base**2}, {"m": 60, "h": 3600})),
    )
