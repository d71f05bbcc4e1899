"""A manager's lease, and clearing up after managers whose lease is over."""

import asyncio
import fcntl
import json
import logging
import time

from sqlmodel import col, delete, select

from bashpar.errors import UnavailableError
from bashpar.home import running_managers, write_private
from bashpar.runs.manager import RunManager
from bashpar.sandbox.pool import owner_of
from bashpar.store.tables.core import ManagerRow, RunRow

logger = logging.getLogger(__name__)

_TICK_S = 1.0
_TICKS_BETWEEN_REAPINGS = 30


class Lease:
    """With `duties`, this manager also takes over orphaned runs and reaps orphaned containers."""

    def __init__(self, runs: RunManager, url: str, *, duties: bool) -> None:
        self._runs, self._core, self._duties = runs, runs.core, duties
        self._url = runs.core.settings.advertise_url or url
        self._folder = runs.core.settings.home / "managers"
        self._renewed_at = 0.0

    async def __aenter__(self) -> None:
        # While this file is locked, other processes on the machine know that we are alive, and
        # local commands find the server and its operator's token there.
        core = self._core
        path = self._folder / f"{core.manager_id}.json"
        card = {"url": self._url, "token": core.accounts.operator_token} if self._duties else {}
        draft = path.with_suffix(".new")
        write_private(draft, json.dumps(card).encode())
        self._lock = draft.open()
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        draft.rename(path)
        await asyncio.to_thread(self._renew)
        await self._tick(reap=True)
        self._task = asyncio.create_task(self._keep())

    async def stand_down(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def __aexit__(self, *_: object) -> None:
        await self.stand_down()
        try:
            await asyncio.to_thread(self._resign, [self._core.manager_id])
        except UnavailableError as error:
            logger.warning("the lease is left to run out: %s", error)
        self._lock.close()

    async def _keep(self) -> None:
        ticks = 0
        while True:
            await asyncio.sleep(_TICK_S)
            ticks += 1
            await self._tick(reap=ticks % _TICKS_BETWEEN_REAPINGS == 0)

    async def _tick(self, *, reap: bool) -> None:
        core = self._core
        try:
            if time.time() - self._renewed_at > core.settings.lease_s / 3:
                await asyncio.to_thread(self._renew)
            await core.accounts.refresh()
            await self._settle_ownership()
            if self._duties:
                await asyncio.to_thread(core.seasons.reveal_due)
            if self._duties and reap:
                await self._reap()
        except UnavailableError as error:
            logger.warning("housekeeping is put off: %s", error)
        except Exception:
            logger.exception("housekeeping failed")

    def _renew(self) -> None:
        core, now = self._core, time.time()
        lease = ManagerRow(
            id=core.manager_id, url=self._url, lease_until=now + core.settings.lease_s
        )
        with core.database.write() as session:
            session.merge(lease)
        self._renewed_at = now

    def _resign(self, managers: list[str]) -> None:
        with self._core.database.write() as session:
            session.exec(delete(ManagerRow).where(col(ManagerRow.id).in_(managers)))
        for manager in managers:
            (self._folder / f"{manager}.json").unlink(missing_ok=True)

    def _alive(self) -> set[str]:
        """A manager on this machine is known to be dead at once; any other, when its lease ends."""
        with self._core.database.read() as session:
            leases = session.exec(select(ManagerRow)).all()
        local = {path.stem for path in self._folder.glob("*.json")}
        locked = {path.stem for path in running_managers(self._core.settings.home)}
        dead = [
            each.id
            for each in leases
            if each.id not in locked and (each.id in local or each.lease_until < time.time())
        ]
        if dead:
            self._resign(dead)
        return {each.id for each in leases} - set(dead) | {self._core.manager_id}

    async def _settle_ownership(self) -> None:
        runs, me = self._runs, self._core.manager_id
        ours = {*runs.live, *runs.opening}
        owners = await asyncio.to_thread(self._owners)
        ours |= {*runs.live, *runs.opening}
        for run_id, calls in list(runs.live.items()):
            if owners.get(run_id, (me, True))[0] != me:
                calls.run.let_go()
        if not self._duties:
            return
        alive = await asyncio.to_thread(self._alive)
        for run_id, (owner, is_live) in owners.items():
            dropped = owner == me and is_live and run_id not in ours
            if owner in alive and not dropped:
                continue
            row = await asyncio.to_thread(self._claim, run_id, owner)
            if row and row.status == "live":
                await runs.adopt(row)
            elif row:
                for listener in runs.on_ended:
                    listener(row)

    def _owners(self) -> dict[str, tuple[str, bool]]:
        query = select(RunRow.id, RunRow.manager, RunRow.status)
        with self._core.database.read() as session:
            rows = session.exec(query.where(RunRow.publication == "pending"))
            return {run_id: (manager, status == "live") for run_id, manager, status in rows}

    def _claim(self, run_id: str, owner: str) -> RunRow | None:
        with self._core.database.write() as session:
            row = session.get_one(RunRow, run_id)
            if row.manager != owner or row.publication != "pending":
                return None
            row.manager, row.epoch = self._core.manager_id, row.epoch + 1
        return row

    async def _reap(self) -> None:
        """Remove this installation's containers that no live manager or run has a use for."""
        sandboxes, me = self._core.sandboxes, self._core.manager_id
        wanted = set(sandboxes.in_use)
        names = await sandboxes.backend.names()
        others = await asyncio.to_thread(self._alive) - {me}
        wanted |= await asyncio.to_thread(self._held_containers) | sandboxes.in_use
        orphans = [name for name in names if name not in wanted and owner_of(name) not in others]
        await asyncio.gather(*map(sandboxes.backend.destroy, orphans))

    def _held_containers(self) -> set[str]:
        query = select(RunRow).where(RunRow.publication == "pending", RunRow.status == "live")
        with self._core.database.read() as session:
            return {name for row in session.exec(query) for name in row.containers.values()}
