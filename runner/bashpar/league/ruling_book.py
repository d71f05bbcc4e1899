"""Previews a season's rulings, and signs them into its chain. Every method blocks."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
from sqlmodel import Session

from bashpar.audit.index import boards_of
from bashpar.audit.record import Signed
from bashpar.league.motions import subject_of
from bashpar.league.rounds import round_schedules
from bashpar.league.ruling_chain import (
    amendments_in_force,
    bearing_on,
    chain_of,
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
from bashpar.rules.facts import RunFacts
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
    views = []
    for each in database.query(signed_chain, season):
        ruling = each.ruling
        shown = () if ruling.course in sealed else ruling.rooms
        names = [courses[ruling.course or ""].room_names[index] for index in shown]
        views.append(RulingView(ruling, names, each.sha256, each.text, each.signature))
    return views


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
        manifest = self._seasons.get(season).manifest
        rows = serial_runs(session, season, ruling.course)
        facts, found = [row.facts for row in rows], list[Move]()
        sides = rulings_on(session, season, rows), _after(session, season, ruling, amendment, rows)
        for course in sorted({run.course for run in facts} & manifest.courses.keys()):
            if manifest.plays_rounds(course):
                played = round_schedules(session, season, course)
                means = (latest_round(played, facts, manifest.rules, each)[1] for each in sides)
                found += moves(course, "holdout", *means)
                continue
            old, new = (standings(facts, course, manifest.rules, each) for each in sides)
            for board in boards_of(manifest, course):
                found += moves(course, board, rank(board, old), rank(board, new))
        return Preview(found, [*_rescored(facts, *sides)])

    def enact(
        self, session: Session, season: str, ruling: SeasonRuling, amendment: str = ""
    ) -> None:
        """Call it inside the write that drafted the ruling, so that all changes at once."""
        if ruling.entrant:
            rows = numbered_runs(session, ruling.entrant, season=season)
        else:
            rows = serial_runs(session, season, ruling.course)
        after = _after(session, season, ruling, amendment, rows)
        signed = msgspec.structs.asdict(Signed.of(self._signer, "ruling", ruling))
        session.add(SeasonRulingRow(season=season, number=ruling.number, **signed))
        self._run_table.correct(session, rows, after.corrections)

    def _moved(self, session: Session, season: str, motion: Motion, admin: Viewer) -> SeasonRuling:
        subject = subject_of(session, self._seasons.get(season), motion)
        return self.draft(session, season, motion.kind, motion.reason, admin.name, **subject)


def _after(
    session: Session, season: str, ruling: SeasonRuling, amendment: str, rows: Sequence[RunRow]
) -> Rulings:
    """Return how the season's rulings would bear on these runs, with this one as the last."""
    after = bearing_on([*chain_of(session, season), ruling], rows)
    if not ruling.rooms:
        return after
    amendments = amendments_in_force(session, season) | {ruling.number: amendment}
    due = {row.id: due_corrections(session, row, after.chain, amendments) for row in rows}
    return replace(after, corrections=due)


def _rescored(runs: Sequence[RunFacts], before: Rulings, after: Rulings) -> Iterator[RunChange]:
    for was, now in zip(before.corrected(runs), after.corrected(runs), strict=True):
        latest = (it for it in after.corrections.get(now.id, ()) if it.ruling == len(after.chain))
        returned = now.mode == "ranked" and now.counts and any(it.returned for it in latest)
        if returned or was.to_par != now.to_par:
            yield RunChange(now.id, now.entrant, was.to_par, now.to_par, returned)
