"""Puts one manager together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from bashpar.agents.hosted.hosting import Hosting
from bashpar.formats.worlds.format import Worlds
from bashpar.formats.worlds.pinning import pin_task
from bashpar.publishing.publisher import Publisher
from bashpar.runs.core import Core
from bashpar.runs.lease import Lease
from bashpar.runs.manager import RunManager
from bashpar.runs.practice import PracticeLimits
from bashpar.scheduling.scheduler import Scheduler
from bashpar.settings import Settings


@dataclass(frozen=True)
class Service:
    core: Core
    runs: RunManager
    publisher: Publisher
    worlds: Worlds
    hosting: Hosting
    scheduler: Scheduler
    practice: PracticeLimits


@asynccontextmanager
async def open_service(settings: Settings, url: str, *, duties: bool) -> AsyncIterator[Service]:
    """A server has duties: schedules, orphans, and leaving its live runs to its successor.

    A manager that one command starts for itself has none, and voids what it leaves unfinished.
    """
    async with AsyncExitStack() as stack:
        core = Core(settings, pin_task)
        stack.push_async_callback(core.close)
        runs = RunManager(core)
        service = Service(
            core,
            runs,
            Publisher(runs),
            Worlds(runs),
            Hosting(runs),
            Scheduler(runs),
            PracticeLimits(runs),
        )
        for part in service.publisher, service.worlds, service.hosting, service.practice:
            await stack.enter_async_context(part)
        lease = Lease(runs, url, duties=duties)
        await stack.enter_async_context(lease)
        if not duties:
            stack.push_async_callback(service.publisher.finish)
        stack.push_async_callback(runs.stop, hand_over=duties)
        stack.push_async_callback(lease.stand_down)
        if duties:
            await stack.enter_async_context(service.scheduler)
        yield service
