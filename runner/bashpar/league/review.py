"""Gathers what `rules.review` needs of a season. It blocks."""

import contextlib
from collections.abc import Iterator
from functools import lru_cache

from sqlmodel import col, select

from bashpar.errors import UnavailableError
from bashpar.league.boards import Boards
from bashpar.league.run_queries import season_runs
from bashpar.league.seasons import Seasons
from bashpar.rules.conduct import Conduct, conduct_of
from bashpar.rules.ledger import Entry
from bashpar.rules.review import Played, Review, Submitted, flags
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.tables.agents import AgentRow
from bashpar.store.tables.core import RunRow

_REMEMBERED_RUNS = 20_000


class Reviewer:
    """The first review reads every ledger of the season; later ones, only those that grew."""

    def __init__(
        self, database: Database, ledgers: LedgerReader, seasons: Seasons, boards: Boards
    ) -> None:
        self._database, self._ledgers = database, ledgers
        self._seasons, self._boards = seasons, boards
        self._remembered = lru_cache(_REMEMBERED_RUNS)(self._read)
        self._blameless: set[str] = set()
        """Practice runs with nothing to flag. One eval could push all else out of the cache."""

    def review(self, season: str) -> Review:
        rules = self._seasons.get(season).manifest.rules
        with self._database.read() as session:
            rows = season_runs(session, season)
            agents = [
                Submitted(each.entrant, f"{each.name}@{each.version}", each.sha256)
                for each in session.exec(select(AgentRow).order_by(col(AgentRow.submitted_at)))
            ]
        baselines = {
            row.baseline.run
            for course in self._boards.courses(season, "growth")
            for row in self._boards.rows(season, course, "growth")
            if row.baseline
        }
        runs = [Played(row.facts, self._conduct(row)) for row in rows]
        return Review(season, len(runs), flags(runs, baselines, agents, rules))

    def _conduct(self, row: RunRow) -> Conduct:
        try:
            if row.mode == "practice":
                return self._practice(row)
            return (self._read if row.status == "live" else self._remembered)(row.id)
        except UnavailableError:
            # One run that has lost a blob, or is being deleted, mustn't hide the others' flags.
            return conduct_of(self._readable(row.id))

    def _practice(self, row: RunRow) -> Conduct:
        if row.id in self._blameless:
            return Conduct()
        intrusions = self._read(row.id).intrusions
        if not intrusions and row.status != "live":
            self._blameless.add(row.id)
        return Conduct(intrusions=intrusions)

    def _read(self, run: str) -> Conduct:
        return conduct_of(self._ledgers.entries(run))

    def _readable(self, run: str) -> Iterator[Entry]:
        with contextlib.suppress(UnavailableError):
            yield from self._ledgers.entries(run)
