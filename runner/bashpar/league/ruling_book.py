"""Previews a season's rulings, and signs them into its chain. Every method blocks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import Session

from bashpar.audit.index import boards_of
from bashpar.audit.record import Signed
from bashpar.league.facts import facts_of
from bashpar.league.motions import subject_of
from bashpar.league.rounds import round_schedules
from bashpar.league.ruling_chain import (
    amendments_in_force,
    bearing_on,
    due_corrections,
    rulings_on,
    signed_chain,
)
from bashpar.league.run_queries import numbered_runs, serial_runs
from bashpar.league.run_table import RunTable
from bashpar.league.seasons import Seasons
from bashpar.rules.access import Viewer
from bashpar.rules.boards import rank
from bashpar.rules.entries import require_reason
from bashpar.rules.previews import Move, Preview, RunChange, moves
from bashpar.rules.rounds import latest_round
from bashpar.rules.ruling_views import Motion, Ruled, RulingView
from bashpar.rules.rulings import Kind, Rulings, SeasonRuling
from bashpar.rules.signatures import Signer
from bashpar.rules.standings import standings
from bashpar.store.database import Database
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.rulings import SeasonRulingRow


def ruling_views(
    database: Database, seasons: Seasons, viewer: Viewer | None, season: str
) -> list[RulingView]:
    courses, sealed = seasons.get(season).courses, seasons.sealed_from(viewer, season)
    with database.read() as session:
        chain = signed_chain(session, season)
    views = []
    for each in chain:
        ruling = each.ruling
        shown = () if ruling.course in sealed else ruling.rooms
        names = [courses[ruling.course or ""].room_names[index] for index in shown]
        views.append(RulingView(ruling, names, each.sha256, each.text, each.signature))
    return views


@dataclass(frozen=True)
class _Effect:
    rows: Sequence[RunRow]
    before: Rulings
    after: Rulings


class RulingBook:
    def __init__(
        self, database: Database, seasons: Seasons, run_table: RunTable, signer: Signer
    ) -> None:
        self._database, self._seasons = database, seasons
        self._run_table, self._signer = run_table, signer

    def preview(self, season: str, motion: Motion, admin: Viewer) -> Preview:
        self._seasons.get(season)
        with self._database.read() as session:
            return self.foresee(session, season, self._moved(session, season, motion, admin))

    def rule(self, season: str, motion: Motion, admin: Viewer) -> Ruled:
        # Ranking every board twice takes too long for a write, which live runs would wait behind.
        changes = self.preview(season, motion, admin)
        with self._database.write() as session:
            ruling = self._moved(session, season, motion, admin)
            self.enact(session, season, ruling)
        views = ruling_views(self._database, self._seasons, admin, season)
        return Ruled(views[ruling.number - 1], changes)

    def draft(
        self, session: Session, season: str, kind: Kind, reason: str, admin: str, **subject: Any
    ) -> SeasonRuling:
        """Return the ruling as the season's next."""
        require_reason(reason)
        chain, manifest = signed_chain(session, season), self._seasons.get(season).manifest_sha256
        return SeasonRuling(
            manifest_sha256=manifest,
            number=len(chain) + 1,
            prev=chain[-1].sha256 if chain else manifest,
            kind=kind,
            reason=reason,
            admin=admin,
            at=int(time.time()),
            **subject,
        )

    def foresee(
        self, session: Session, season: str, ruling: SeasonRuling, amendment: str = ""
    ) -> Preview:
        rows = serial_runs(session, season, ruling.course)
        return self._changes(
            session, season, self._effect(session, season, ruling, amendment, rows)
        )

    def enact(
        self, session: Session, season: str, ruling: SeasonRuling, amendment: str = ""
    ) -> None:
        """Call it inside the write that drafted the ruling, so that all changes at once."""
        if ruling.entrant:
            rows = numbered_runs(session, ruling.entrant, season=season)
        else:
            rows = serial_runs(session, season, ruling.course)
        after = self._effect(session, season, ruling, amendment, rows).after
        signed = Signed.of(self._signer, "ruling", ruling)
        session.add(
            SeasonRulingRow(
                season=season, number=ruling.number, body=signed.body, signature=signed.signature
            )
        )
        self._run_table.correct(session, rows, after.corrections)

    def _moved(self, session: Session, season: str, motion: Motion, admin: Viewer) -> SeasonRuling:
        subject = subject_of(session, self._seasons.get(season), motion)
        return self.draft(session, season, motion.kind, motion.reason, admin.name, **subject)

    def _effect(
        self,
        session: Session,
        season: str,
        ruling: SeasonRuling,
        amendment: str,
        rows: Sequence[RunRow],
    ) -> _Effect:
        before = rulings_on(session, season, rows)
        chain = [*before.chain, ruling]
        after = bearing_on(chain, rows)
        if ruling.rooms:
            amendments = amendments_in_force(session, season) | {ruling.number: amendment}
            due = {row.id: due_corrections(session, row, chain, amendments) for row in rows}
            after = replace(after, corrections=due)
        return _Effect(rows, before, after)

    def _changes(self, session: Session, season: str, effect: _Effect) -> Preview:
        manifest, facts = self._seasons.get(season).manifest, [*map(facts_of, effect.rows)]
        sides, found = (effect.before, effect.after), list[Move]()
        for course in sorted({run.course for run in facts} & manifest.courses.keys()):
            if manifest.plays_rounds(course):
                played = round_schedules(session, season, course)
                rows = (latest_round(played, facts, manifest.rules, each)[1] for each in sides)
                found += moves(course, "holdout", *rows)
                continue
            old, new = (standings(facts, course, manifest.rules, each) for each in sides)
            for board in boards_of(manifest, course):
                found += moves(course, board, rank(board, old), rank(board, new))
        runs, number = [], len(effect.after.chain)
        for was, now in zip(*(each.corrected(facts) for each in sides), strict=True):
            latest = (it for it in effect.after.corrections.get(now.id, ()) if it.ruling == number)
            returned = now.mode == "ranked" and now.counts and any(it.returned for it in latest)
            if returned or was.to_par != now.to_par:
                runs.append(RunChange(now.id, now.entrant, was.to_par, now.to_par, returned))
        return Preview(found, runs)
