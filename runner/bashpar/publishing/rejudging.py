"""Judges one run again under an amendment, and keeps the result for when that is in force."""

import asyncio
from collections.abc import Callable

import msgspec
from sqlmodel import Session, select

from bashpar.audit.documents import Documents
from bashpar.audit.report import NotMadeError, failures
from bashpar.audit.run import check_documents
from bashpar.errors import UnavailableError
from bashpar.judging.referees import Referees
from bashpar.league.ruling_chain import amendments_in_force, chain_of
from bashpar.publishing.records import Records
from bashpar.rules.rulings import SeasonRuling, rescore, room_rulings, rooms_to_rejudge
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.rulings import RejudgmentRow


def rooms_due(row: RunRow, ruling: SeasonRuling) -> list[int]:
    if row.mode == "practice" or row.status in ("live", "void"):
        return []
    return rooms_to_rejudge(row.scorecard, ruling, row.opened_under)


def rejudged_runs(session: Session, amendment: str) -> set[str]:
    return set(session.exec(select(RejudgmentRow.run).filter_by(amendment=amendment)))


class Rejudging:
    def __init__(self, records: Records, referees: Callable[[], Referees]) -> None:
        self._records, self._referees = records, referees

    async def catch_up(self, row: RunRow) -> None:
        """Judge a run under the amendments that came while it was live, being audited or held."""
        if row.mode != "practice":
            for amendment, ruling in await asyncio.to_thread(self._missed, row):
                await self.judge(row, amendment, ruling)

    async def judge(self, row: RunRow, amendment: str, ruling: SeasonRuling) -> None:
        """Raise UnavailableError if it can't be done now, and DiffersError if it never can."""
        documents, rooms = await asyncio.to_thread(self._open, row), []

        async def keep(outputs: bytes) -> None:
            await asyncio.to_thread(self._records.blobs.put, outputs)

        referees = self._referees()
        for index in rooms_due(row, ruling):
            try:
                verdicts = await documents.examiner.rejudge(
                    documents, referees, ruling, index, keep
                )
            except NotMadeError as error:
                raise UnavailableError(f"run {row.id}: {error}") from None
            rooms.append(rescore(documents.transcript.play, index, verdicts))
        # An engine that has stopped answering can pass for code that ran out of time.
        await referees.sandboxes.backend.names()
        found = RejudgmentRow(amendment=amendment, run=row.id, rooms=msgspec.to_builtins(rooms))
        await asyncio.to_thread(self._store, found)

    def _missed(self, row: RunRow) -> list[tuple[str, SeasonRuling]]:
        with self._records.database.read() as session:
            on_rooms = room_rulings(chain_of(session, row.season), row.course)
            if not (due := [ruling for ruling in on_rooms if rooms_due(row, ruling)]):
                return []
            ids = amendments_in_force(session, row.season)
            pairs = [(ids[ruling.number], ruling) for ruling in due]
            return [pair for pair in pairs if not session.get(RejudgmentRow, (pair[0], row.id))]

    def _open(self, row: RunRow) -> Documents:
        documents = self._records.draft(row)
        if broken := failures(check_documents(documents)):
            raise UnavailableError(f"the evidence of run {row.id} no longer holds: {broken[0]}")
        return documents

    def _store(self, found: RejudgmentRow) -> None:
        with self._records.database.write() as session:
            # Another manager may have judged it too, and the first result may have been shown.
            if not session.get(RejudgmentRow, (found.amendment, found.run)):
                session.add(found)
