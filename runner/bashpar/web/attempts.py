"""Numbers a film's attempts, and compares each with the one that gave it its class."""

from collections.abc import Callable, Iterable
from typing import Any

from bashpar.rules.attempts import TWEAK_MEMORY, Classifier
from bashpar.rules.entries import Called, Judged
from bashpar.rules.ledger import Entry, Header
from bashpar.rules.play import attempt_args
from bashpar.rules.settings import Rules
from bashpar.web.differences import as_text, differences
from bashpar.web.frames import Frame

_MOST_COMPARED_CHARACTERS = 3_000_000
"""For one page, since likeness takes quadratic time."""


class Attempts:
    def __init__(
        self, rules: Rules, verdicts: Iterable[list[Header]], read: Callable[[int], Entry] | None
    ) -> None:
        """`verdicts` go by room. Without `read`, a frame says only what the headers do."""
        self._rules, self._read = rules, read
        self._places = {
            each.seq: (index, room) for room in verdicts for index, each in enumerate(room)
        }
        self._known: dict[int, dict[str, Any]] = {}
        self._characters_left = _MOST_COMPARED_CHARACTERS

    def describe(self, frame: Frame, limit: int) -> None:
        if frame.answer is None or frame.answer.seq not in self._places:
            return
        index, room = self._places[frame.answer.seq]
        frame.attempt, frame.against = index + 1, self._against(index, room)
        if self._read is None:
            return
        after = self._compared(room[index])
        if frame.against:
            frame.changes = differences(self._compared(room[frame.against - 1]), after, limit)
        else:
            # The arguments are shown anyway, which leaves the work that it handed in.
            work = {name: value for name, value in after.items() if ":" in name}
            frame.changes = differences({}, work, limit)

    def _against(self, index: int, room: list[Header]) -> int | None:
        meta = room[index].meta
        if meta["class"] == "unique" or meta["near_previous"]:
            return index or None
        if self._read is None:
            return None
        for earlier in reversed(range(max(0, index - TWEAK_MEMORY), index)):
            # The attempt that a repeat repeats is the first of its kind.
            if meta["class"] == room[earlier].meta["class"] == "identical":
                continue
            if self._characters_left <= 0:
                break
            pair = self._compared(room[earlier]), self._compared(room[index])
            self._characters_left -= len(as_text(pair))
            classifier = Classifier(self._rules)
            if [*map(classifier.add, pair)][-1] == meta["class"]:
                return earlier + 1
        return None

    def _compared(self, verdict: Header) -> dict[str, Any]:
        if verdict.seq not in self._known and self._read:
            args = self._read(verdict.meta["call"]).data(Called).args
            self._known[verdict.seq] = attempt_args(args, self._read(verdict.seq).data(Judged).work)
        return self._known[verdict.seq]
