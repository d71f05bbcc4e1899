"""An eval's cells as entries of the queue, and how its budget is shared out among them.

Its runs are the entrant's own practice, so the entrant's quota, places and budget all hold.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlmodel import Session, select

from bashpar.agents.hosted.allowance import BUDGET_NAME
from bashpar.league.accounts import LOCAL
from bashpar.league.admission import Application
from bashpar.rules.evals import Grid, Seeds
from bashpar.scheduling import plan
from bashpar.scheduling.workload import Claim, Workload, as_planned
from bashpar.store.tables.agents import ScheduledRunRow, ScheduleRow
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.evals import EvalRow
from bashpar.store.tables.league import TokenRow

KIND = "eval"
BUDGET_REACHED = "it reached its budget"

_REQUEUE_AFTER_S = (0, 1, 5, 20)
_HEADROOM = 3
"""A run may spend at least this many times what the dearest so far did."""
_AHEAD_OF_AUDITS = 32
_NOTHING_USD = 1e-9


def grid_of(schedule: ScheduleRow, row: EvalRow) -> Grid:
    return Grid(len(schedule.entries), len(row.rooms), len(Seeds(row.seeds)), row.repeats)


def was_cut_short(status: str, reason: str | None) -> bool:
    """Tell whether the eval's or the entrant's money ran out, which says nothing of the agent."""
    return status == "out_of_budget" and (reason or "").startswith(BUDGET_NAME)


def cost_of(runs: Iterable[RunRow | None]) -> float:
    return math.fsum(run.cost_usd or 0 for run in runs if run)


class EvalWorkload(Workload):
    def __init__(self, session: Session, schedule: ScheduleRow, claims: Sequence[Claim]) -> None:
        super().__init__(schedule, claims)
        self._session = session
        self.row = session.get_one(EvalRow, schedule.id)
        self.grid = grid_of(schedule, self.row)
        self.size = self.grid.size
        self.spent_usd = self.row.spent_usd + cost_of(run for _, run in claims)
        self._cut = [each for each in claims if _is_cut(each[1])]
        self._in_play = [
            claim for claim, run in claims if as_planned(claim, run).outcome in ("opening", "live")
        ]

    @property
    def waits(self) -> Sequence[float]:
        return _REQUEUE_AFTER_S

    def application(self, claim: ScheduledRunRow) -> Application:
        place = self.grid.place(claim.entry)
        room = self.row.rooms[place.room]
        return Application(
            entrant=self.row.entrant,
            season=self.schedule.season,
            course=room["course"],
            mode="practice",
            nonce=Seeds(self.row.seeds)[place.seed],
            alone=room["alone"],
            agent=self.schedule.entries[place.agent]["agent"],
            run_id=claim.run,
        )

    def tries(self) -> list[plan.RunTry]:
        """Neither a run that was cut short, nor one lost before a resumption, uses up a try."""
        tries = []
        for claim, run in self.claims:
            each = as_planned(claim, run)
            excused = each.outcome == "lost" and each.ended_at < self.row.resumed_at
            if not (excused or _is_cut(run)):
                # No admin need rule on practice before its entrant gets a report.
                tries.append(replace(each, settled=bool(run and run.publication != "pending")))
        return tries

    def grant(self, due: Sequence[plan.Progress]) -> list[tuple[plan.Progress, float | None]]:
        """Set money aside for each run, so that no number of managers can pass the budget."""
        begun = {claim.entry for claim, _ in self.claims}
        places = 2 * self.schedule.concurrency + _AHEAD_OF_AUDITS - len(begun)
        held = math.fsum(claim.allowance_usd or 0 for claim in self._in_play)
        granted: list[tuple[plan.Progress, float | None]] = []
        for entry in due:
            if entry.entry not in begun and (places := places - 1) < 0:
                break
            agent = self.schedule.entries[self.grid.place(entry.entry).agent]["agent"]
            if self.row.budget_usd is None or not agent["model"]:
                granted.append((entry, None))
                continue
            left = self.row.budget_usd - self.spent_usd
            share = min(left, max(left / self.schedule.concurrency, _HEADROOM * self._dearest()))
            if share < _NOTHING_USD or held + share > left + _NOTHING_USD:
                break
            held += share
            granted.append((entry, share))
        return granted

    def reason_to_stop(self, entries: Sequence[plan.Progress]) -> str | None:
        if not any(entry.state == "queued" for entry in entries):
            return None
        tokens = select(TokenRow.entrant).filter_by(entrant=self.row.entrant).limit(1)
        if self.row.entrant != LOCAL.name and not self._session.exec(tokens).first():
            return "its entrant's token was revoked"
        budget = self.row.budget_usd
        left = math.inf if budget is None else budget - self.spent_usd
        spent = f"{BUDGET_REACHED} of ${budget or 0:,.10g}"
        for claim, run in self._cut:
            if run and (run.ended_at or 0) >= self.row.resumed_at:
                if claim.allowance_usd is None:
                    return run.reason
                if left <= claim.allowance_usd:
                    return f"{spent}, or too near it for another run"
        return spent if left < _NOTHING_USD else None

    def close(self, claims: Sequence[Claim]) -> None:
        self.row.played += len({claim.entry for claim, _ in claims})
        self.row.spent_usd += cost_of(run for _, run in claims)
        self.row.dearest_usd = max([self.row.dearest_usd, *(cost_of([run]) for _, run in claims)])

    def stop(self, reason: str) -> None:
        super().stop(reason)
        self.row.reason = reason

    def _dearest(self) -> float:
        needed_more = (claim.allowance_usd or 0 for claim, _ in self._cut)
        return max([self.row.dearest_usd, *needed_more, *(cost_of([r]) for _, r in self.claims)])


def _is_cut(run: RunRow | None) -> bool:
    return run is not None and was_cut_short(run.status, run.reason)
