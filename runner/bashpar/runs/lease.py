"""A manager's lease, and clearing up after managers whose lease is over."""

import asyncio
import fcntl
import itertools
import json
import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from sqlmodel import col, delete, select

from bashpar.background import BackgroundLoop, logging_failures
from bashpar.errors import UnavailableError
from bashpar.home import running_managers, write_private
from bashpar.league.accounts import Accounts
from bashpar.league.run_queries import live_runs, pending_owners
from bashpar.league.run_table import RunTable
from bashpar.league.seasons import Seasons
from bashpar.runs.manager import RunManager
from bashpar.sandbox.pool import Sandboxes, owner_of
from bashpar.settings import Settings
from bashpar.store.database import Database
from bashpar.store.tables.core import ManagerRow, RunRow

logger = logging.getLogger(__name__)

_TICK_S = 1.0
_TICKS_BETWEEN_REAPINGS = 30


@dataclass(kw_only=True)
class Lease(BackgroundLoop):
    """With `duties`, this manager also takes over orphaned runs and reaps orphaned containers."""

    manager_id: str
    url: str
    duties: bool
    settings: Settings
    database: Database
    accounts: Accounts
    seasons: Seasons
    run_table: RunTable
    runs: RunManager
    sandboxes: Callable[[], Sandboxes]
    audit: Callable[[RunRow], None]
    """Takes up an orphaned run that has ended."""
    queued: Callable[[], Collection[str]]
    """The runs that it takes over even without duties: those of the evals that it plays."""

    async def __aenter__(self) -> None:
        # While this file is locked, other processes on the machine know that we are alive, and
        # local commands find the server and its operator's token there.
        self._folder = self.settings.home / "managers"
        path = self._folder / f"{self.manager_id}.json"
        card = {"url": self.url, "token": self.accounts.operator_token} if self.duties else {}
        draft = path.with_suffix(".new")
        write_private(draft, json.dumps(card).encode())
        self._lock = draft.open()
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        draft.rename(path)
        await asyncio.to_thread(self._renew)
        self._reaping_due = False
        await self._tick(reap=True)
        await super().__aenter__()

    async def stand_down(self) -> None:
        await super().__aexit__()

    async def __aexit__(self, *_: object) -> None:
        await self.stand_down()
        try:
            await asyncio.to_thread(self._resign, [self.manager_id])
        except UnavailableError as error:
            logger.warning("the lease is left to run out: %s", error)
        self._lock.close()

    async def _loop(self) -> None:
        for ticks in itertools.count(1):
            await asyncio.sleep(_TICK_S)
            await self._tick(reap=ticks % _TICKS_BETWEEN_REAPINGS == 0)

    async def _tick(self, *, reap: bool) -> None:
        with logging_failures("housekeeping"):
            if time.time() - self._renewed_at > self.settings.lease_s / 3:
                await asyncio.to_thread(self._renew)
            await self.accounts.refresh()
            await self._settle_ownership()
            if self.duties:
                await asyncio.to_thread(self.seasons.reveal_due)
            self._reaping_due |= reap
            if self._reaping_due and (self.duties or self.queued()):
                await self._reap()
                self._reaping_due = False

    def _renew(self) -> None:
        now = time.time()
        lease = ManagerRow(
            id=self.manager_id, url=self.url, lease_until=now + self.settings.lease_s
        )
        with self.database.write() as session:
            session.merge(lease)
        self._renewed_at = now

    def _resign(self, managers: list[str]) -> None:
        with self.database.write() as session:
            session.exec(delete(ManagerRow).where(col(ManagerRow.id).in_(managers)))
        for manager in managers:
            (self._folder / f"{manager}.json").unlink(missing_ok=True)

    def _alive(self) -> set[str]:
        """A manager on this machine is known to be dead at once; any other, when its lease ends."""
        leases = self.database.all(select(ManagerRow))
        local = {path.stem for path in self._folder.glob("*.json")}
        locked = {path.stem for path in running_managers(self.settings.home)}
        dead = [
            each.id
            for each in leases
            if each.id not in locked and (each.id in local or each.lease_until < time.time())
        ]
        if dead:
            self._resign(dead)
        return {each.id for each in leases} - set(dead) | {self.manager_id}

    async def _settle_ownership(self) -> None:
        runs, me = self.runs, self.manager_id
        ours = {*runs.live, *runs.opening}
        owners = await asyncio.to_thread(self.database.query, pending_owners)
        ours |= {*runs.live, *runs.opening}
        for run_id, calls in list(runs.live.items()):
            if owners.get(run_id, (me, True))[0] != me:
                calls.run.let_go()
        if not self.duties:
            owners = {run_id: owners[run_id] for run_id in owners.keys() & self.queued()}
            if not owners:
                return
        alive = await asyncio.to_thread(self._alive)
        for run_id, (owner, is_live) in owners.items():
            dropped = owner == me and is_live and run_id not in ours
            if owner in alive and not dropped:
                continue
            row = await asyncio.to_thread(self.run_table.claim, run_id, owner, me)
            if row and row.status == "live":
                await runs.adopt(row)
            elif row:
                self.audit(row)

    async def _reap(self) -> None:
        """Remove this installation's containers that no live manager or run has a use for."""
        sandboxes, me = self.sandboxes(), self.manager_id
        wanted = set(sandboxes.in_use)
        names = await sandboxes.backend.names()
        others = await asyncio.to_thread(self._alive) - {me}
        live = await asyncio.to_thread(self.database.query, live_runs)
        wanted |= {name for row in live for name in row.containers.values()} | sandboxes.in_use
        orphans = [name for name in names if name not in wanted and owner_of(name) not in others]
        await asyncio.gather(*map(sandboxes.backend.destroy, orphans))
