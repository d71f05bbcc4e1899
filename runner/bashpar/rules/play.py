"""Folds a ledger into a scorecard."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from bashpar.kit.judging import Outcome
from bashpar.rules.attempts import AttemptClass, Classifier
from bashpar.rules.card import RoomScore, score_classified
from bashpar.rules.entries import Called, Judged, Opening
from bashpar.rules.ledger import ChainError, Entry, Header
from bashpar.rules.settings import Rules
from bashpar.rules.usage import USAGE_KIND, Usage
from bashpar.wire import RoomCard, Scorecard

ANSWERS = ("result", "refusal", "verdict")
"""The kinds of entry that answer a call, whose position is their meta's `call`."""


def attempt_args(args: Mapping[str, Any], work: Mapping[str, str]) -> dict[str, Any]:
    """Return what the classifier compares. Keys of work hold a colon; argument names can't."""
    return {**args, **work}


@dataclass
class RoomPlay:
    minimal: int
    opened_ms: int
    cleared_ms: int | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    classes: list[AttemptClass] = field(default_factory=list)
    near_previous: list[bool] = field(default_factory=list)

    def add(self, verdict: Header) -> None:
        self.outcomes.append(verdict.meta["outcome"])
        self.classes.append(verdict.meta["class"])
        self.near_previous.append(verdict.meta["near_previous"])
        if verdict.meta["outcome"] == "cleared":
            self.cleared_ms = verdict.clock

    def score(self, rules: Rules) -> RoomScore:
        return score_classified(
            self.outcomes, self.classes, self.minimal, rules, self.near_previous
        )


class Play:
    """What a ledger's headers say so far. It takes their word for each attempt's class."""

    def __init__(self, rules: Rules, room_names: Sequence[str]) -> None:
        self.rules, self.room_names = rules, room_names
        self.rooms: list[RoomPlay] = []
        self.status = "live"
        self.calls = 0
        self.unanswered: set[int] = set()
        self.clock_ms = 0
        self.usage = Usage()
        self.outage = False

    def apply(self, header: Header) -> None:
        kind, meta = header.kind, header.meta
        self.clock_ms = header.clock
        if kind == "call":
            self.calls += 1
            self.unanswered.add(header.seq)
        elif kind in ANSWERS:
            self.unanswered.remove(meta["call"])
            if kind == "verdict":
                self.rooms[-1].add(header)
        elif kind == "room":
            self.rooms.append(RoomPlay(meta["minimal"], header.clock))
        elif kind == USAGE_KIND:
            self.usage += Usage.from_meta(meta)
        elif kind == "pause" and "cause" not in meta:
            self.outage = True
        elif kind == "end":
            self.status = meta["status"]

    @property
    def due_end(self) -> str | None:
        """How the verdicts so far end the run, if they do."""
        if not self.rooms:
            return None
        room = self.rooms[-1]
        if room.cleared_ms is not None:
            return "cleared" if len(self.rooms) == len(self.room_names) else None
        if self.rules.enforcement == "at-scoring":
            return None
        return "catastrophic" if room.outcomes.count("failed") >= self.rules.max_failures else None

    def card(self, capped: Iterable[int] = ()) -> Scorecard:
        """While the run is live, only finished rooms count. A ruling may cap some rooms."""
        rooms = [self._room_card(index, name) for index, name in enumerate(self.room_names)]
        for index in capped:
            cap = self.rules.cap
            rooms[index] = replace(rooms[index], to_par=cap, cleared=False, label="not reproduced")
        scored = bool(rooms) and self.status != "void"
        to_par = sum(room.to_par or 0 for room in rooms) if scored else None
        return Scorecard(self.status, to_par, self.clock_ms / 1000, rooms)

    def _room_card(self, index: int, name: str) -> RoomCard:
        counts = self.status not in ("live", "void")
        if index >= len(self.rooms):
            cap, label = (self.rules.cap, "not reached") if counts else (None, "")
            return RoomCard(name, to_par=cap, label=label)
        room = self.rooms[index]
        score = room.score(self.rules)
        counts = counts or score.cleared
        left_ms = self.clock_ms if room.cleared_ms is None else room.cleared_ms
        return RoomCard(
            name,
            to_par=score.to_par if counts else None,
            label=score.label if counts else "",
            par=score.par,
            outcomes=list(room.outcomes[: score.attempts]),
            classes=list(score.classes),
            cleared=score.cleared,
            seconds=(left_ms - room.opened_ms) / 1000,
        )


def replay(entries: Iterable[Entry]) -> tuple[Opening, Play]:
    """Fold a ledger with its payloads, classifying every attempt again.

    Raises:
        ChainError: The entries can't have come from a run under the rules that they open with.
    """
    entries = iter(entries)
    first = next(entries, None)
    if first is None or first.header.kind != "open":
        raise ChainError("the ledger doesn't start with an `open` entry")
    opening = first.data(Opening)
    referee = _Replay(Play(opening.rules, opening.rooms))
    for entry in entries:
        try:
            referee.apply(entry)
        except ChainError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            where = f"entry {entry.header.seq}"
            raise ChainError(f"{where}: this `{entry.header.kind}` is wrong: {error}") from None
    return opening, referee.play


class _Replay:
    def __init__(self, play: Play) -> None:
        self.play = play
        self._classifier = Classifier(play.rules)
        self._goal_args: dict[int, dict[str, Any]] = {}

    def apply(self, entry: Entry) -> None:
        header, play = entry.header, self.play
        in_room = bool(play.rooms) and play.rooms[-1].cleared_ms is None
        if play.status != "live" or header.kind == "open":
            raise ValueError("it can't come here")
        if header.kind == "call" and header.meta["goal"]:
            self._goal_args[header.seq] = entry.data(Called).args
        elif header.kind == "room":
            if in_room or header.meta["name"] != play.room_names[len(play.rooms)]:
                raise ValueError("the room before it wasn't cleared")
            msgspec.convert(header.meta["minimal"], int)
            self._classifier = Classifier(play.rules)
        elif header.kind == "verdict":
            if not in_room or play.due_end:
                raise ValueError("the room was over")
            self._check_class(entry)
        elif header.kind == "result" and header.meta["call"] in self._goal_args:
            raise ValueError("a goal call is answered with a verdict")
        elif header.kind == "refusal":
            self._goal_args.pop(header.meta["call"], None)
        elif header.kind == "end":
            self._check_end(header.meta["status"])
        play.apply(header)

    def _check_class(self, entry: Entry) -> None:
        meta = entry.header.meta
        msgspec.convert(meta["outcome"], Outcome)
        args = attempt_args(self._goal_args.pop(meta["call"]), entry.data(Judged).work)
        found = self._classifier.add(args), self._classifier.near_previous[-1]
        if found != (meta["class"], meta["near_previous"]):
            raise ValueError(f"the attempt is {found[0]}, but is recorded as {meta['class']}")

    def _check_end(self, status: str) -> None:
        due = self.play.due_end
        by_verdicts = self.play.room_names and status in ("cleared", "catastrophic")
        if (due or by_verdicts) and status != due:
            raise ValueError(f"the verdicts leave the run {due or 'live'}, not {status}")
