"""Gathers what `rules.review` needs of a season. It blocks."""

import contextlib
from collections.abc import Iterator

from sqlmodel import col, select

from bashpar.errors import UnavailableError
from bashpar.league.boards import Boards
from bashpar.league.run_queries import season_results
from bashpar.league.seasons import Seasons
from bashpar.rules.conduct import Conduct, conduct_of
from bashpar.rules.facts import RunFacts
from bashpar.rules.ledger import Entry
from bashpar.rules.review import Played, Review, Submitted, flags
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.tables.agents import AgentRow

_REMEMBERED_RUNS = 20_000
_NOTHING = Conduct()


class Reviewer:
    """The first review reads every ledger of the season; later ones, only those that grew."""

    def __init__(
        self, database: Database, ledgers: LedgerReader, seasons: Seasons, boards: Boards
    ) -> None:
        self._database, self._ledgers = database, ledgers
        self._seasons, self._boards = seasons, boards
        self._remembered: dict[str, Conduct] = {}
        self._blameless: set[str] = set()
        """Practice runs with nothing to flag. One eval could leave no room for any other run."""

    def review(self, season: str) -> Review:
        rules = self._seasons.get(season).manifest.rules
        with self._database.read() as session:
            results = season_results(session, season)
            listed = select(AgentRow.entrant, AgentRow.name, AgentRow.version, AgentRow.sha256)
            agents = [
                Submitted(entrant, f"{name}@{version}", digest)
                for entrant, name, version, digest in session.exec(
                    listed.order_by(col(AgentRow.submitted_at))
                )
            ]
        baselines = {
            row.baseline.run
            for course in self._boards.courses(season, "growth")
            for row in self._boards.rows(season, course, "growth")
            if row.baseline
        }
        if len(known := self._remembered) >= _REMEMBERED_RUNS:
            self._remembered = {run.id: known[run.id] for run in results if run.id in known}
        runs = [Played(run, self._conduct(run)) for run in results]
        return Review(season, len(runs), flags(runs, baselines, agents, rules))

    def _conduct(self, run: RunFacts) -> Conduct:
        if run.id in self._blameless:
            return _NOTHING
        if known := self._remembered.get(run.id):
            return known
        try:
            conduct = conduct_of(self._ledgers.entries(run.id))
        except UnavailableError:
            # One run that has lost a blob, or is being deleted, mustn't hide the others' flags.
            return conduct_of(self._readable(run.id))
        if run.mode == "practice":
            conduct = Conduct(intrusions=conduct.intrusions)
        if run.status != "live":
            if run.mode == "practice" and not conduct.intrusions:
                self._blameless.add(run.id)
            # Dropping the oldest instead would have each review of a larger season read it all.
            elif len(self._remembered) < _REMEMBERED_RUNS:
                self._remembered[run.id] = conduct
        return conduct

    def _readable(self, run: str) -> Iterator[Entry]:
        with contextlib.suppress(UnavailableError):
            yield from self._ledgers.entries(run)
