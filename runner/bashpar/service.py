"""Puts one manager together."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from bashpar.agents.hosted import allowance
from bashpar.agents.hosted.hosting import Hosting
from bashpar.agents.hosted.intake import Intake
from bashpar.formats.worlds.format import Worlds, reserve_character
from bashpar.formats.worlds.pinning import pin_task
from bashpar.league.accounts import Accounts
from bashpar.league.boards import Boards
from bashpar.league.run_queries import RunQueries
from bashpar.league.run_table import Condition, RunTable
from bashpar.league.seasons import Season, Seasons
from bashpar.publishing.publisher import Publisher
from bashpar.publishing.records import Records
from bashpar.rules.signatures import Signer
from bashpar.runs.core import Core
from bashpar.runs.lease import Lease
from bashpar.runs.manager import RunManager
from bashpar.runs.metrics import Metrics
from bashpar.runs.practice import PracticeLimits, admit_practice
from bashpar.sandbox.pool import Sandboxes
from bashpar.scheduling.scheduler import Scheduler, refuse_scheduled_repeat
from bashpar.seasons.definition import Draft
from bashpar.serving.shares import Shares
from bashpar.settings import Settings
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.ledger_writer import LedgerWriter


@dataclass(frozen=True)
class Service:
    core: Core
    runs: RunManager
    records: Records
    publisher: Publisher
    intake: Intake
    worlds: Worlds
    hosting: Hosting
    scheduler: Scheduler
    practice: PracticeLimits
    settings: Settings
    manager_id: str
    database: Database
    ledgers: LedgerReader
    writer: LedgerWriter
    signer: Signer
    accounts: Accounts
    seasons: Seasons
    run_queries: RunQueries
    run_table: RunTable
    boards: Boards
    metrics: Metrics
    shares: Shares
    sandboxes: Callable[[], Sandboxes]
    freeze: Callable[[Draft, int, Callable[[str], None]], Awaitable[Season]]


@asynccontextmanager
async def open_service(settings: Settings, url: str, *, duties: bool) -> AsyncIterator[Service]:
    """A server has duties: schedules, orphans, and leaving its live runs to its successor.

    A manager that one command starts for itself has none, and voids what it leaves unfinished.
    """
    conditions: list[Condition] = [
        reserve_character,
        partial(admit_practice, settings),
        partial(allowance.admit, settings.home),
    ]
    async with AsyncExitStack() as stack:
        core = Core(settings, pin_task, conditions)
        stack.push_async_callback(core.close)
        runs = RunManager(core)
        database, me, sandboxes = core.database, core.manager_id, lambda: core.sandboxes
        records = Records(database, core.blobs, core.ledgers, core.seasons, core.signer)
        publisher = Publisher(
            records, core.runs, core.run_table, me, sandboxes, lambda: core.referees
        )
        stack.push_async_callback(publisher.close)
        runs.on_ended.append(publisher.take_up)
        service = Service(
            core,
            runs,
            records,
            publisher,
            Intake(settings, database, core.blobs, sandboxes),
            Worlds(runs),
            Hosting(runs),
            Scheduler(runs, database),
            PracticeLimits(runs, database, core.blobs, settings.entrant_disk_mb),
            settings=core.settings,
            manager_id=core.manager_id,
            database=core.database,
            ledgers=core.ledgers,
            writer=core.writer,
            signer=core.signer,
            accounts=core.accounts,
            seasons=core.seasons,
            run_queries=core.runs,
            run_table=core.run_table,
            boards=core.boards,
            metrics=core.metrics,
            shares=core.shares,
            sandboxes=sandboxes,
            freeze=core.freeze,
        )
        for part in service.worlds, service.hosting, service.practice:
            await stack.enter_async_context(part)
        lease = Lease(
            manager_id=me,
            url=settings.advertise_url or url,
            duties=duties,
            settings=settings,
            database=database,
            accounts=core.accounts,
            seasons=core.seasons,
            run_table=core.run_table,
            runs=runs,
            sandboxes=sandboxes,
            audit=publisher.take_up,
        )
        await stack.enter_async_context(lease)
        if not duties:
            stack.push_async_callback(service.publisher.finish)
        stack.push_async_callback(runs.stop, hand_over=duties)
        stack.push_async_callback(lease.stand_down)
        if duties:
            runs.on_ended.append(lambda row: service.scheduler.wake() if row.schedule else None)
            runs.checks.append(partial(refuse_scheduled_repeat, database))
            await stack.enter_async_context(service.scheduler)
        yield service
