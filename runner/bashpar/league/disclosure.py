"""Gathers what `rules.access` needs to know of some runs, and applies what it decides."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast, get_args

from sqlmodel import Session, col, select

from bashpar.league.ruling_chain import card_of, corrections_of, current_facts, rulings_on
from bashpar.league.summary import SEALED, RunSummary
from bashpar.rules.access import Part, Subject, Viewer, has_power, may_see
from bashpar.rules.confirmation import confirm
from bashpar.rules.facts import Mode
from bashpar.rules.rulings import NO_RULINGS
from bashpar.seasons.manifest import Manifest
from bashpar.store.tables.core import RunRow, SecretRow
from bashpar.store.tables.worlds import LateCostRow

_PUBLIC_OF_AN_AGENT = ("name", "version", "sha256", "harness", "model", "effort")
_PUBLIC_OF_A_RUN = ("id", "season", "format", "course", "mode", "entrant", "number", "opened_at")
_WITH_THE_FILM = ("ended_at", "result", "usage", "tokens", "reported_tokens", "outage", "abandoned")


def task_cost(row: RunRow, late: LateCostRow | None) -> float | None:
    """A hosted run that never called its model cost nothing. Nobody saw what a remote one cost."""
    if row.agent is None or row.status == "live":
        return None
    return late.cost_usd if late else row.usage["cost_usd"] if row.usage else 0.0


class Disclosure:
    """`repeats` has each first run's repeat. It is None if all the runs are practice."""

    def __init__(
        self,
        session: Session,
        manifest_of: Callable[[str], Manifest],
        rows: Sequence[RunRow],
        repeats: dict[str | None, RunRow] | None,
    ) -> None:
        self._manifest_of, self._repeats = manifest_of, repeats or {}
        self._revealed: set[tuple[str, str]] = set()
        self._late_costs: dict[str, LateCostRow] = {}
        if tasks := [row.id for row in rows if row.agent and self._is_task(row)]:
            late = select(LateCostRow).where(col(LateCostRow.run).in_(tasks))
            self._late_costs = {each.run: each for each in session.exec(late)}
        seasons = {row.season for row in rows if row.mode != "practice"}
        self._rulings = {name: rulings_on(session, name, []) for name in seasons}
        if repeats is not None:
            secrets = select(SecretRow.season, SecretRow.holdout)
            revealed = session.exec(secrets.where(col(SecretRow.revealed_at).is_not(None)))
            self._revealed = {(season, holdout) for season, holdout in revealed}

    def subject(self, row: RunRow) -> Subject:
        if repeat := self._repeats.get(row.repeat_of or row.id):
            # Until it is published, a ruling could void the repeat and allow another.
            repeat_over = repeat.publication == "published"
        else:
            repeat_over = row.status == "void" and not row.repeat_of
        return Subject(
            owner=row.entrant,
            mode=cast(Mode, row.mode),
            live=row.status == "live",
            opened_at=row.opened_at,
            ledger_open_days=self._manifest_of(row.season).rules.ledger_open_days,
            repeat_over=repeat_over,
            revealed=(row.season, row.course if row.mode == "holdout" else "") in self._revealed,
        )

    def summary(self, viewer: Viewer | None, row: RunRow) -> RunSummary:
        subject, now = self.subject(row), time.time()
        visible = [part for part in get_args(Part) if may_see(viewer, part, subject, now)]
        facts, repeat = current_facts(row), self._repeats.get(row.id)
        rulings = NO_RULINGS if row.mode == "practice" else self._rulings[row.season]
        strike = rulings.strike_on(row.entrant, row.id)
        second = rulings.unstruck([current_facts(repeat)])[0] if repeat else None
        ranks = facts.counts and row.publication == "published" and row.to_par is not None
        seed = row.nonce if row.mode == "practice" else row.seed
        summary = RunSummary(
            **{name: getattr(row, name) for name in _PUBLIC_OF_A_RUN},
            agent=row.agent and {key: row.agent.get(key) for key in _PUBLIC_OF_AN_AGENT},
            status=row.status if row.status in ("live", "void") else SEALED,
            publication=row.publication,
            to_par=facts.to_par,
            recorded_to_par=row.to_par,
            corrected_by=[each.ruling for each in corrections_of(row)],
            struck=strike.number if strike else None,
            head=row.head,
            repeat_of=row.repeat_of,
            repeated_by=repeat.id if repeat else None,
            confirmation=confirm(facts, second) if ranks else None,
            visible=visible,
            reason=row.reason if facts.void or "give_up_reason" in visible else None,
            seed=seed if "seed" in visible else None,
            notice=row.notice if has_power(viewer, "oversee") else None,
        )
        if "film" not in visible:
            # A hosted agent could spell out a sealed room in its timing or its token counts.
            return summary
        late = self._late_costs.get(row.id)
        return replace(
            summary,
            **{name: getattr(row, name) for name in _WITH_THE_FILM},
            status=facts.status,
            seconds=row.seconds if row.ended_at else None,
            card=card_of(row),
            room=row.card["rooms"][0]["name"] if row.alone and row.card else None,
            dials=row.alone["dials"] if row.alone else None,
            cost_usd=task_cost(row, late) if self._is_task(row) else facts.cost_usd,
        )

    def _is_task(self, row: RunRow) -> bool:
        return row.course in self._manifest_of(row.season).tasks
