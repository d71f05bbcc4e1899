"""The parts of one manager that every run uses."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from functools import cached_property

from bashpar.judging.referees import Referees
from bashpar.league.accounts import Accounts
from bashpar.league.boards import Boards
from bashpar.league.run_queries import RunQueries
from bashpar.league.run_table import Condition, RunTable
from bashpar.league.seasons import Season, Seasons
from bashpar.rules.signatures import Signer
from bashpar.runs.metrics import Metrics
from bashpar.sandbox.choose import choose_backend
from bashpar.sandbox.pool import Sandboxes
from bashpar.seasons import freezing
from bashpar.seasons.definition import Draft
from bashpar.serving.shares import Shares
from bashpar.settings import Settings
from bashpar.store.blobs import open_blobs
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.ledger_writer import LedgerWriter

_REQUESTS_A_RUN = 8


class Core:
    def __init__(
        self, settings: Settings, pin_task: freezing.PinTask, conditions: Sequence[Condition] = ()
    ) -> None:
        self.settings = settings
        self.manager_id = secrets.token_hex(6)
        self.database = Database(settings.home, settings.database_url)
        self.blobs = open_blobs(settings.home, settings.blob_url)
        self.signer = Signer(self.database.installation.signing_key)
        self.ledgers = LedgerReader(self.database, self.blobs)
        self.writer = LedgerWriter(self.database)
        self.accounts = Accounts(self.database)
        self.seasons = Seasons(self.database, self.blobs)
        self.runs = RunQueries(self.database, lambda name: self.seasons.get(name).manifest)
        self.run_table = RunTable(
            self.database, self.seasons, settings.max_runs_per_entrant, conditions
        )
        self.boards = Boards(self.database, self.seasons)
        self.metrics = Metrics()
        self.shares = Shares(_REQUESTS_A_RUN * max(32, settings.max_runs_per_entrant))
        self._pin_task = pin_task

    @cached_property
    def sandboxes(self) -> Sandboxes:
        """Made on first use, so that inviting an entrant needs no container engine."""
        backend = choose_backend(self.settings, self.database.installation.id)
        return Sandboxes(backend, owner=self.manager_id, spares=self.settings.spares)

    @cached_property
    def referees(self) -> Referees:
        return Referees(self.sandboxes)

    async def freeze(self, draft: Draft, seeds: int, report: Callable[[str], None]) -> Season:
        """Pin a season, prove its rooms on this many seeds, and open it."""
        name = draft.file().name
        await asyncio.to_thread(self.seasons.require_new, name)
        report("pinning sources and images")
        frozen = await freezing.freeze(draft, self.referees, self.signer.public_key, self._pin_task)
        if seeds:
            await freezing.prove(frozen, draft, self.referees, seeds, report)
        await asyncio.to_thread(self.seasons.add, frozen, self.signer)
        return await asyncio.to_thread(self.seasons.get, name)

    async def close(self) -> None:
        if "sandboxes" in vars(self):
            await self.sandboxes.close()
        self.writer.close()
        self.database.close()
