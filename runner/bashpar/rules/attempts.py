"""The classifier: is an attempt new, a tweak of an earlier one, or the same again?"""

import hashlib
import json
import sys
import unicodedata
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from typing import Any, Literal

from bashpar.errors import InvalidError
from bashpar.kit.judging import Outcome
from bashpar.rules.settings import DEFAULT_RULES, Rules
from bashpar.similarity import first_within

AttemptClass = Literal["unique", "tweak", "identical"]

TWEAK_MEMORY = 100
"""How many attempts back a tweak is looked for. Repeats are caught at any distance.

Under at-scoring enforcement a room can take thousands of attempts, and comparing each with all
the others would be quadratic. No score depends on a tweak of anything but the last attempt.
"""

_PLAIN_BELOW = 1e21
"""A whole number below this is written out in digits, as in JavaScript and RFC 8785."""


@dataclass(frozen=True)
class Attempt:
    """One call of a room's goal action, with the referee's verdict."""

    args: Mapping[str, Any]
    outcome: Outcome

    def __post_init__(self) -> None:
        if self.outcome not in ("cleared", "accepted", "failed"):
            raise InvalidError(
                f"outcome must be 'cleared', 'accepted' or 'failed', not {self.outcome!r}"
            )


class Classifier:
    """Classifies one room's attempts as they come."""

    def __init__(self, rules: Rules = DEFAULT_RULES) -> None:
        self.near_previous: list[bool] = []
        """For each attempt so far, whether it is a tweak of the one just before it."""
        # Whole edits, because in floats a similarity of exactly 0.85 can fall on either side.
        self._edit_share = 1 - Fraction(str(rules.tweak_similarity))
        self._numbers_by_value = rules.numbers_by_value
        self._digests: set[bytes] = set()
        self._newest_first: deque[str] = deque(maxlen=TWEAK_MEMORY)

    def add(self, args: Mapping[str, Any]) -> AttemptClass:
        """Classify the next attempt. A room's first is unique."""
        normal = _normalise(args, self._numbers_by_value)
        digest = hashlib.sha256(json.dumps(normal).encode()).digest()
        text = "\n".join(_values(normal))
        repeated = digest in self._digests
        steps_back = None if repeated else self._steps_back_to_similar(text)
        self._digests.add(digest)
        self._newest_first.appendleft(text)
        self.near_previous.append(steps_back == 1)
        if repeated:
            return "identical"
        return "tweak" if steps_back else "unique"

    def kept_bytes(self) -> int:
        return sum(map(sys.getsizeof, self._newest_first))

    def _steps_back_to_similar(self, text: str) -> int | None:
        allowed = [
            (earlier, int(self._edit_share * (len(text) + len(earlier))))
            for earlier in self._newest_first
        ]
        found = first_within(text, allowed)
        return None if found is None else found + 1


def _normalise(value: Any, numbers: bool) -> Any:
    """Remove the differences that don't make an attempt a different one."""
    if isinstance(value, str):
        text = _compose(value).replace("\r\n", "\n").replace("\r", "\n")
        return "\n".join(line.rstrip() for line in text.split("\n")).strip()
    if isinstance(value, Mapping):
        # Sorted twice, so that the order sent can't pick between keys that compose alike.
        composed = {_compose(key): value[key] for key in sorted(value)}
        return {key: _normalise(composed[key], numbers) for key in sorted(composed)}
    if isinstance(value, list | tuple):
        return [_normalise(item, numbers) for item in value]
    return _one_spelling(value) if numbers and type(value) in (int, float) else value


def _one_spelling(number: float) -> float:
    """Give equal numbers the same type, without turning 1e308 into 309 digits to be compared."""
    if abs(number) < _PLAIN_BELOW:
        return int(number) if number == int(number) else number
    is_a_double = abs(number) <= sys.float_info.max and float(number) == number
    return float(number) if is_a_double else number


def _compose(text: str) -> str:
    """Return NFC. The marks are sorted first, as `normalize` is quadratic in a long run of them."""
    if text.isascii():
        return text
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in text)
    runs = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    ordered = "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
    return unicodedata.normalize("NFC", ordered)


def _values(normal: Any) -> Iterator[str]:
    """Leave out keys and punctuation, which would make all short answers look alike."""
    if isinstance(normal, dict | list):
        for item in normal.values() if isinstance(normal, dict) else normal:
            yield from _values(item)
    else:
        yield normal if isinstance(normal, str) else json.dumps(normal)
