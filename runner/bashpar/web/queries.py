"""What pages read from."""

from collections.abc import Sequence

from sqlmodel import col, func, select

from bashpar.formats.registry import FORMATS
from bashpar.league.accounts import Accounts
from bashpar.league.boards import Boards
from bashpar.league.run_queries import RunQueries
from bashpar.league.seasons import Seasons
from bashpar.rules.boards import BoardName, Row
from bashpar.seasons.manifest import Manifest
from bashpar.settings import Settings
from bashpar.store.blobs import open_blobs
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.tables.league import StandingRow


class Queries:
    """Its database connection refuses writes, so that no page can change anything."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.home, settings.database_url, read_only=True)
        blobs = open_blobs(settings.home, settings.blob_url)
        self.ledgers = LedgerReader(self.database, blobs)
        self.accounts = Accounts(self.database)
        self.seasons = Seasons(self.database, blobs, FORMATS)
        self.runs = RunQueries(self.database, self.manifest)
        self.boards = Boards(self.database, self.seasons)
        self._places: dict[tuple[str, str, str], tuple[Sequence[Row], dict[str, int]]] = {}

    def manifest(self, season: str) -> Manifest:
        return self.seasons.get(season).manifest

    def featured_season(self) -> str | None:
        """Name the open ranked season; failing that, the last one that had standings."""
        current = self.seasons.current()
        if current is None or self.manifest(current).ranked:
            return current
        names = (row.name for row in self.seasons.rows())
        return next((name for name in names if self.manifest(name).ranked), current)

    def places(self, season: str, course: str, board: BoardName) -> dict[str, int]:
        """By entrant, in the board's order, return the index of their row."""
        return self._indexed(season, course, board)[1]

    def row_of(self, season: str, course: str, board: BoardName, entrant: str) -> Row | None:
        rows, places = self._indexed(season, course, board)
        return rows[places[entrant]] if entrant in places else None

    def courses_played(self, entrant: str) -> list[tuple[str, str]]:
        """Return each season and course in which they have a standing, newest season first."""
        names = (row.name for row in self.seasons.rows())
        keys = [(name, course) for name in names for course in self.seasons.get(name).courses]
        with self.database.read() as session:
            return [key for key in keys if session.get(StandingRow, (*key, entrant))]

    def entrants_named(self, part: str, most: int) -> list[str]:
        """Search only those who have played in public, since the list of accounts is private."""
        name = col(StandingRow.entrant)
        query = select(name).where(func.lower(name).contains(part.lower(), autoescape=True))
        return sorted(self.database.all(query.distinct().limit(most)))

    def _indexed(
        self, season: str, course: str, board: BoardName
    ) -> tuple[Sequence[Row], dict[str, int]]:
        key, rows = (season, course, board), self.boards.rows(season, course, board)
        if key not in self._places or self._places[key][0] is not rows:
            self._places[key] = rows, {row.entrant: index for index, row in enumerate(rows)}
        return self._places[key]
