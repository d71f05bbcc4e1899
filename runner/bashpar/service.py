"""Puts one manager together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from bashpar.agents.hosting import Hosting
from bashpar.agents.scheduler import Scheduler
from bashpar.runs.core import Core
from bashpar.runs.manager import RunManager
from bashpar.runs.practice import PracticeLimits
from bashpar.runs.publisher import Publisher
from bashpar.runs.tenure import Tenure
from bashpar.settings import Settings
from bashpar.worlds.pinning import pin_task
from bashpar.worlds.worlds import Worlds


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
        tenure = Tenure(runs, url, duties=duties)
        await stack.enter_async_context(tenure)
        if not duties:
            stack.push_async_callback(service.publisher.finish)
        stack.push_async_callback(runs.stop, hand_over=duties)
        stack.push_async_callback(tenure.stand_down)
        if duties:
            await stack.enter_async_context(service.scheduler)
        yield service
