"""The commands of the tool whose history is searched.

Each has two meanings, and several spellings of each. The seed decides which meaning is the right
one, so no line of code is a bug in every room.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import Template
from typing import Any

from bashpar.kit import Dice

VARIABLES = ("value", "given", "data", "parsed", "source", "subject")
_WORDS = ("amber", "brook", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet", "jetty")
_NUMBERS = ('[int(part) for part in text.split(",")]', 'list(map(int, text.split(",")))')
_PARTS = ('text.split(",")', 'list(text.split(","))', 'text.strip().split(",")')
_NUMBER = ("int(text)", "int(text, 10)", "int(text.strip())")
_TEXT = ("text.strip()", "str(text).strip()", "text.lstrip().rstrip()")


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    argument: Callable[[Dice], str]
    parsings: Sequence[str]
    meanings: tuple[Sequence[str], Sequence[str]]
    """Expressions of $v, the parsed argument."""

    def source(self, parsing: str, expression: str, variable: str) -> str:
        result = Template(expression).substitute(v=variable)
        return (
            f'"""{self.summary}"""\n\n\ndef run(text):\n'
            f"    {variable} = {parsing}\n    return {result}\n"
        )

    def output(self, meaning: int, argument: str) -> str:
        module: dict[str, Any] = {}
        exec(self.source(self.parsings[0], self.meanings[meaning][0], "value"), module)
        return str(module["run"](argument))

    def telling_argument(self, dice: Dice) -> str:
        """Return an argument on which the two meanings disagree."""
        while True:
            argument = self.argument(dice)
            if self.output(0, argument) != self.output(1, argument):
                return argument


def _numbers(dice: Dice) -> str:
    return ",".join(str(dice.between(1, 99)) for _ in range(dice.pick((4, 6, 8))))


def _number(dice: Dice) -> str:
    return str(dice.between(100_000, 99_999_999))


def _words(dice: Dice) -> str:
    return ",".join(dice.pick(_WORDS) for _ in range(6))


def _versions(dice: Dice) -> str:
    return ",".join(f"2.{minor}" for minor in dice.sample(range(2, 15), 4))


COMMANDS = (
    Command(
        "middle",
        "Pick the middle one of a list of numbers.",
        _numbers,
        _NUMBERS,
        (
            ("sorted($v)[len($v) // 2]", "sorted($v)[::-1][(len($v) - 1) // 2]",
             "min(sorted($v)[len($v) >> 1 :])"),
            ("sorted($v)[(len($v) - 1) // 2]", "sorted($v)[::-1][len($v) // 2]",
             "max(sorted($v)[: len($v) + 1 >> 1])"),
        ),
    ),
    Command(
        "mean",
        "Average a list of numbers, as a whole number.",
        _numbers,
        _NUMBERS,
        (
            ("sum($v) // len($v)", "divmod(sum($v), len($v))[0]",
             "(sum($v) - sum($v) % len($v)) // len($v)"),
            ("-(-sum($v) // len($v))", "divmod(sum($v) - 1, len($v))[0] + 1",
             "(sum($v) + len($v) - 1) // len($v)"),
        ),
    ),
    Command(
        "kilobytes",
        "Turn a count of bytes into whole kilobytes.",
        _number,
        _NUMBER,
        (
            ("$v // 1024", "$v >> 10", "$v // 8 // 128", "$v // 0x400"),
            ("$v // 1000", "$v // 10**3", "$v // 8 // 125", "$v // 0x3E8"),
        ),
    ),
    Command(
        "hour",
        "Tell the hour on the clock, so many seconds after midnight.",
        _number,
        _NUMBER,
        (
            ("$v // 3600 % 24", "$v % 86400 // 3600", "divmod($v // 60, 60)[0] % 24"),
            ("$v // 3600 % 12", "$v % 43200 // 3600", "divmod($v // 60, 720)[1] // 60"),
        ),
    ),
    Command(
        "latest",
        "Pick the latest of a list of versions.",
        _versions,
        _PARTS,
        (
            ('max($v, key=lambda one: [int(part) for part in one.split(".")])',
             'sorted($v, key=lambda one: tuple(map(int, one.split("."))))[-1]',
             'max($v, key=lambda one: [part.zfill(9) for part in one.split(".")])'),
            ('max($v, key=lambda one: [str(part) for part in one.split(".")])',
             'sorted($v, key=lambda one: tuple(one.split(".")))[-1]',
             'max($v, key=lambda one: [part.ljust(9) for part in one.split(".")])'),
        ),
    ),
    Command(
        "unique",
        "Drop the repeats from a list.",
        _words,
        _PARTS,
        (
            ('",".join(dict.fromkeys($v))', '",".join(sorted(set($v), key=$v.index))',
             '",".join(one for at, one in enumerate($v) if one not in $v[:at])'),
            ('",".join(list(dict.fromkeys($v[::-1]))[::-1])',
             '",".join(sorted(set($v), key=$v[::-1].index, reverse=True))',
             '",".join(one for at, one in enumerate($v) if one not in $v[at + 1 :])'),
        ),
    ),
    Command(
        "commonest",
        "Pick the commonest item of a list.",
        _words,
        _PARTS,
        (
            ("max($v, key=$v.count)", "sorted($v, key=$v.count, reverse=True)[0]",
             "min($v, key=lambda one: -$v.count(one))"),
            ("max(reversed($v), key=$v.count)", "sorted($v, key=$v.count)[-1]",
             "min($v[::-1], key=lambda one: -$v.count(one))"),
        ),
    ),
    Command(
        "mask",
        "Hide most of an account number.",
        _number,
        _TEXT,
        (
            ('$v[-4:].rjust(len($v), "*")', '"*" * (len($v) - 4) + $v[-4:]',
             '"".join(one if len($v) - at < 5 else "*" for at, one in enumerate($v))'),
            ('$v[-3:].rjust(len($v), "*")', '"*" * len($v[:-3]) + $v[len($v) - 3 :]',
             '"".join(one if len($v) - at <= 3 else "*" for at, one in enumerate($v))'),
        ),
    ),
    Command(
        "stem",
        "Drop the ending from a file's name.",
        lambda dice: f"{dice.pick(_WORDS)}-{dice.between(1, 99)}.{dice.pick(('tar', 'csv'))}.gz",
        _TEXT,
        (
            ('$v.split(".")[0]', '$v.partition(".")[0]', '$v[: ($v + ".").index(".")]'),
            ('$v.rsplit(".", 1)[0]', '$v.rpartition(".")[0] or $v',
             '".".join($v.split(".")[:-1]) or $v'),
        ),
    ),
    Command(
        "checkdigit",
        "Work out the check digit of a number.",
        _number,
        ("[int(digit) for digit in text]", "list(map(int, text))"),
        (
            ("(sum($v[::2]) + 3 * sum($v[1::2])) % 10", "(sum($v) + 2 * sum($v[1::2])) % 10",
             "sum(one * (1, 3)[at % 2] for at, one in enumerate($v)) % 10"),
            ("(3 * sum($v[::2]) + sum($v[1::2])) % 10", "(sum($v) + 2 * sum($v[::2])) % 10",
             "sum(one * (1, 3)[at % 2] for at, one in enumerate($v, 1)) % 10"),
        ),
    ),
)  # fmt: skip
