"""A season's rulings, and what they make of its runs. No ruling edits a ledger or a record."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from bashpar.kit.judging import Outcome
from bashpar.rules.facts import RunFacts
from bashpar.rules.play import Play
from bashpar.wire import RoomCard, Scorecard

Kind = Literal["strike", "lift", "amend", "withdraw", "move-baseline"]

WITHDRAWN, OVERTURNED = "withdrawn", "overturned"
"""The labels that a ruling gives a room."""
WITHDRAWN_NOTICE = "A ruling has withdrawn this room: any attempt clears it, and it scores par."


@dataclass(frozen=True, kw_only=True)
class SeasonRuling:
    """It is public even where its course is sealed, so it names no room and no file."""

    manifest_sha256: str
    number: int
    prev: str
    """The hash of the ruling before; for the first, that of the manifest."""
    kind: Kind
    reason: str
    admin: str
    at: int
    entrant: str | None = None
    run: str | None = None
    """A strike without one is of the entrant."""
    course: str | None = None
    rooms: tuple[int, ...] = ()
    """Those amended or withdrawn, counted from 0."""
    sources_sha256: str | None = None
    """An amendment's blob, which maps each corrected file's path to its own blob."""


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    outputs: str | None = None
    """The blob of what the entrant's program printed for the corrected referee's suite."""


@dataclass(frozen=True)
class Rejudged:
    """One room of one run, before a corrected referee."""

    room: int
    verdicts: tuple[Verdict, ...]
    """One for each attempt, up to the first that clears."""
    card: RoomCard


@dataclass(frozen=True)
class Correction:
    """A run's result after an amendment or a withdrawal."""

    ruling: int
    rejudged: tuple[Rejudged, ...]
    card: Scorecard
    returned: bool
    """The run is given back to its entrant's quota."""


def room_rulings(chain: Sequence[SeasonRuling], course: str) -> list[SeasonRuling]:
    return [each for each in chain if each.rooms and each.course == course]


def rooms_to_rejudge(card: Scorecard, ruling: SeasonRuling, opened_under: int) -> list[int]:
    """A run that opened after an amendment met the corrected referee in play."""
    if ruling.kind != "amend" or ruling.number <= opened_under:
        return []
    return [index for index in ruling.rooms if card.rooms[index].outcomes]


def rescore(play: Play, index: int, verdicts: Sequence[Verdict]) -> Rejudged:
    room, before = play.rooms[index], play.card().rooms[index]
    outcomes = [verdict.outcome for verdict in verdicts]
    score = replace(room, outcomes=outcomes).score(play.rules)
    card = replace(
        before,
        to_par=score.to_par,
        label=OVERTURNED if before.cleared and not score.cleared else score.label,
        outcomes=[*outcomes[: score.attempts]],
        classes=[*score.classes],
        cleared=score.cleared,
    )
    return Rejudged(index, tuple(verdicts), card)


def correct(
    recorded: Scorecard,
    opened_under: int,
    rulings: Sequence[SeasonRuling],
    rejudged: Callable[[SeasonRuling], Sequence[Rejudged]],
) -> list[Correction]:
    """Follow the rulings on a course's rooms. `opened_under` counts those before the run."""
    card, corrections = recorded, []
    ended_in = sum(room.par is not None for room in recorded.rooms) - 1
    for ruling in rulings:
        later = ruling.number > opened_under
        if ruling.kind == "amend" and not later:
            continue
        found = tuple(rejudged(ruling)) if rooms_to_rejudge(recorded, ruling, opened_under) else ()
        rooms = list(card.rooms)
        for each in found:
            # A program that didn't reproduce stays capped, whoever judges it.
            if rooms[each.room].label not in (WITHDRAWN, "not reproduced"):
                rooms[each.room] = each.card
        for index in ruling.rooms if ruling.kind == "withdraw" else ():
            rooms[index] = replace(rooms[index], to_par=0, label=WITHDRAWN, cleared=False)
        changed = [*map(_worth, rooms)] != [*map(_worth, card.rooms)]
        stopped = recorded.status != "cleared" and ended_in in ruling.rooms
        card = replace(recorded, rooms=rooms, to_par=sum(room.to_par or 0 for room in rooms))
        if all(_cleared(card)):
            card = replace(card, status="cleared")
        corrections.append(Correction(ruling.number, found, card, later and (changed or stopped)))
    return corrections


def corrected(run: RunFacts, corrections: Sequence[Correction]) -> RunFacts:
    if not corrections:
        return run
    card = corrections[-1].card
    return replace(run, status=card.status, to_par=card.to_par, cleared=_cleared(card))


@dataclass(frozen=True)
class Rulings:
    """A season's rulings in order, and by run, how they bear on the runs at hand."""

    chain: Sequence[SeasonRuling] = ()
    opened_under: Mapping[str, int] = field(default_factory=dict)
    corrections: Mapping[str, Sequence[Correction]] = field(default_factory=dict)

    @cached_property
    def strikes(self) -> dict[tuple[str | None, str | None], SeasonRuling]:
        """Those in force, by entrant and run."""
        strikes = {}
        for ruling in self.chain:
            if ruling.kind == "strike":
                strikes[ruling.entrant, ruling.run] = ruling
            elif ruling.kind == "lift":
                strikes.pop((ruling.entrant, ruling.run), None)
        return strikes

    @cached_property
    def baseline_moves(self) -> list[SeasonRuling]:
        return [ruling for ruling in self.chain if ruling.kind == "move-baseline"]

    def strike_on(self, entrant: str, run: str | None = None) -> SeasonRuling | None:
        """Return what keeps an entrant, or one of their runs, off the ranks."""
        return self.strikes.get((entrant, run)) or self.strikes.get((entrant, None))

    def corrected(self, runs: Sequence[RunFacts]) -> list[RunFacts]:
        return [corrected(run, self.corrections.get(run.id, ())) for run in runs]

    def unstruck(self, runs: Sequence[RunFacts]) -> list[RunFacts]:
        """Leave out the struck runs. A struck repeat stays, and confirms nothing."""
        struck = {run.id for run in runs if (run.entrant, run.id) in self.strikes}
        kept = (run for run in runs if run.id not in struck or run.repeat_of)
        return [replace(run, cleared=()) if run.id in struck else run for run in kept]

    def stages(self, runs: Sequence[RunFacts]) -> Iterator[tuple[int, list[RunFacts]]]:
        """Yield one course's runs as they stood just before each ruling on its rooms, and as now.

        Each comes with the number of rulings that had been made by then.
        """
        numbers = [ruling.number - 1 for ruling in room_rulings(self.chain, runs[0].course)]
        for made in *numbers, len(self.chain):
            opened = (run for run in runs if self.opened_under.get(run.id, 0) <= made)
            yield made, [corrected(run, self._corrections(run, made)) for run in opened]

    def _corrections(self, run: RunFacts, made: int) -> list[Correction]:
        return [each for each in self.corrections.get(run.id, ()) if each.ruling <= made]


NO_RULINGS = Rulings()


def _worth(room: RoomCard) -> tuple[int | None, bool]:
    return room.to_par, room.cleared


def _cleared(card: Scorecard) -> tuple[bool, ...]:
    """A withdrawn room neither confirms a run nor keeps it from being confirmed."""
    return tuple(room.cleared for room in card.rooms if room.label != WITHDRAWN)
