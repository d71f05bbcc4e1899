"""What a kind of schedule asks of the queue."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from bashpar.league.admission import Application
from bashpar.scheduling import plan
from bashpar.store.tables.agents import ScheduledRunRow, ScheduleRow
from bashpar.store.tables.core import RunRow

Entries = Sequence[Mapping[str, Any]]
Claim = tuple[ScheduledRunRow, RunRow | None]
"""With its run, once that is open."""


def as_planned(claim: ScheduledRunRow, run: RunRow | None) -> plan.RunTry:
    known = claim.run, claim.entry, claim.repeat_of
    if run is None:
        return plan.RunTry(*known, "lost" if claim.refusal else "opening", claim.refused_at or 0)
    if run.status == "live":
        return plan.RunTry(*known, "live")
    settled = run.publication == "published"
    return plan.RunTry(
        *known, "lost" if run.status == "void" else "scored", run.ended_at or 0, settled
    )


class Workload(ABC):
    """It is made afresh for each step, from the schedule and the claims that aren't closed."""

    size: int
    """The number of entries."""

    def __init__(self, schedule: ScheduleRow, claims: Sequence[Claim]) -> None:
        self.schedule, self.claims = schedule, claims

    @property
    def waits(self) -> Sequence[float]:
        """Before each further try at an entry whose run was lost."""
        return plan.REQUEUE_AFTER_S

    @abstractmethod
    def application(self, claim: ScheduledRunRow) -> Application: ...

    def tries(self) -> list[plan.RunTry]:
        return [as_planned(*each) for each in self.claims]

    def grant(self, due: Sequence[plan.Progress]) -> list[tuple[plan.Progress, float | None]]:
        """Return those of these entries that may start now, each with what it may spend."""
        return [(entry, None) for entry in due]

    def reason_to_stop(self, entries: Sequence[plan.Progress]) -> str | None:
        return None

    def close(self, claims: Sequence[Claim]) -> None:  # noqa: B027
        """The queue is done with these claims' entries. It is called in a write transaction."""

    def stop(self, reason: str) -> None:
        self.schedule.state = "stopped"


class Listed(Workload):
    """A holdout or a heat, whose schedule lists every entry."""

    def __init__(self, schedule: ScheduleRow, claims: Sequence[Claim], entries: Entries) -> None:
        super().__init__(schedule, claims)
        self._entries, self.size = entries, len(entries)

    def application(self, claim: ScheduledRunRow) -> Application:
        schedule = self.schedule
        entry, is_holdout = self._entries[claim.entry], schedule.kind == "holdout"
        return Application(
            entrant=entry["entrant"],
            season=schedule.season,
            course=schedule.course,
            mode="holdout" if is_holdout else "ranked",
            nonce=entry.get("nonce", "" if is_holdout else schedule.id),
            repeat_of=claim.repeat_of,
            agent=entry["agent"],
            schedule=schedule.id,
            run_id=claim.run,
        )
