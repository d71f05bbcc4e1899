"""Makes pages in a child process, so that no page holds the lock that live calls run under."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing.process import BaseProcess
from typing import cast

from bashpar.errors import BusyError, UnavailableError
from bashpar.runs.core import Core
from bashpar.settings import Settings
from bashpar.web.templating import Page, Visit, render
from bashpar.worlds.pinning import pin_task

MAX_WAITING = 200
_NICENESS = 5

Build = Callable[[Core, Visit], Page]
"""It crosses to the child, so it is a module's function, or a partial of one."""


class Renderer:
    """The child starts with the first page, and again if it dies."""

    def __init__(self) -> None:
        self._child: ProcessPoolExecutor | None = None
        self._waiting = 0

    async def html(self, settings: Settings, build: Build, visit: Visit) -> bytes:
        if self._waiting >= MAX_WAITING:
            raise BusyError("too many pages are being asked for; try again in a moment")
        child = self._child = self._child or ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), initializer=_settle_in
        )
        self._waiting += 1
        try:
            work = child.submit(_make, settings.model_dump_json(), build, visit)
            return await asyncio.wrap_future(work)
        except BrokenProcessPool:
            if self._child is child:
                self._child = None
            raise UnavailableError("the process that makes pages stopped; try again") from None
        finally:
            self._waiting -= 1

    async def aclose(self) -> None:
        if self._child:
            await asyncio.to_thread(self._child.shutdown, cancel_futures=True)


def _settle_in() -> None:
    os.nice(_NICENESS)
    # Ctrl-C reaches the whole process group, and the manager closes this process in its turn.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    cast(BaseProcess, multiprocessing.parent_process()).join()
    os._exit(0)


def _make(settings: str, build: Build, visit: Visit) -> bytes:
    return render(build(_core(settings), visit), visit)


@cache
def _core(settings: str) -> Core:
    async def open_core() -> Core:
        return Core(Settings.model_validate_json(settings), pin_task, migrate=False)

    return asyncio.run(open_core())
