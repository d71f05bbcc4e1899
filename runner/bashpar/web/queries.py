"""What pages read from."""

from bashpar.formats.registry import FORMATS
from bashpar.league.accounts import Accounts
from bashpar.league.boards import Boards
from bashpar.league.run_queries import RunQueries
from bashpar.league.seasons import Seasons
from bashpar.settings import Settings
from bashpar.store.blobs import open_blobs
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader


class Queries:
    """Its database connection refuses writes, so that no page can change anything."""

    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings.home, settings.database_url, read_only=True)
        blobs = open_blobs(settings.home, settings.blob_url)
        self.ledgers = LedgerReader(self.database, blobs)
        self.accounts = Accounts(self.database)
        self.seasons = Seasons(self.database, blobs, FORMATS)
        self.runs = RunQueries(self.database, lambda name: self.seasons.get(name).manifest)
        self.boards = Boards(self.database, self.seasons)
