"""Makes pages in a child process, so that no page holds the lock that live calls run under."""

import asyncio
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing.process import BaseProcess
from typing import cast

from bashpar.api.admission import turn_at
from bashpar.api.connections import PUBLIC
from bashpar.errors import UnavailableError
from bashpar.fair_share import FairShare, on_behalf_of
from bashpar.settings import Settings
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit, render

_NICENESS = 5

Build = Callable[[Queries, Visit], Page]
"""It crosses to the child, so it is a module's function, or a partial of one."""


class Renderer:
    """The child starts with the first page, and again if it dies."""

    def __init__(self, settings: Settings) -> None:
        self._settings = pickle.dumps(settings)
        self._child: ProcessPoolExecutor | None = None
        # Few are handed to the child at once, since it takes them in their order.
        self._turns = FairShare(4, each=2)

    async def html(self, build: Build, visit: Visit) -> bytes:
        with on_behalf_of(visit.viewer.name if visit.viewer else PUBLIC):
            async with turn_at(self._turns, "pages"):
                return await self._ask_child(build, visit)

    async def _ask_child(self, build: Build, visit: Visit) -> bytes:
        child = self._child = self._child or ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), initializer=_settle_in
        )
        try:
            work = child.submit(_make, self._settings, build, visit)
            return await asyncio.wrap_future(work)
        except BrokenProcessPool:
            if self._child is child:
                self._child = None
            raise UnavailableError("the process that makes pages stopped; try again") from None

    async def aclose(self) -> None:
        if self._child:
            await asyncio.to_thread(self._child.shutdown, cancel_futures=True)


def _settle_in() -> None:
    # Ctrl-C reaches the whole process group, and the manager closes this process in its turn.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    cast(BaseProcess, multiprocessing.parent_process()).join()
    os._exit(0)


def _make(settings: bytes, build: Build, visit: Visit) -> bytes:
    return render(build(_queries(settings), visit), visit)


@cache
def _queries(settings: bytes) -> Queries:
    queries = Queries(pickle.loads(settings))
    # The priority drops only after start-up, or the first visitor would wait on a busy machine.
    os.nice(_NICENESS)
    return queries
