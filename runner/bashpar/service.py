"""Puts one manager together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from bashpar.agents.hosted import allowance
from bashpar.agents.hosted.hosting import Hosting
from bashpar.agents.hosted.intake import Intake
from bashpar.formats.worlds.format import Worlds, reserve_character
from bashpar.formats.worlds.pinning import pin_task
from bashpar.league.run_table import Condition
from bashpar.publishing.publisher import Publisher
from bashpar.publishing.records import Records
from bashpar.runs.core import Core
from bashpar.runs.lease import Lease
from bashpar.runs.manager import RunManager
from bashpar.runs.practice import PracticeLimits, admit_practice
from bashpar.scheduling.scheduler import Scheduler, refuse_scheduled_repeat
from bashpar.settings import Settings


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
