"""One contender in a process of its own: reads workloads from stdin and prints their samples."""

import asyncio
import inspect
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

from benchmarks.race import workloads
from benchmarks.race.peers import PEERS


class Ours(workloads.Box):
    def __init__(self, run):
        self._run = run

    async def bash(self, command):
        return self._run.bash(command).output

    async def write(self, path, text):
        self._run.write_file(path, text)

    async def read(self, path):
        return self._run.read_file(path).output

    def as_file(self, text):
        return text.encode()

    async def put(self, path, content):
        self._run.put_file(path, content)

    async def get(self, path):
        return self._run.get_file(path)

    async def count_calls(self, deadline):
        # The client blocks, so each run gets a thread, as it would in an entrant's program.
        return await asyncio.to_thread(asyncio.run, super().count_calls(deadline))


@asynccontextmanager
async def ours(client):
    run = client.open_run("one", season="tiny")
    try:
        yield Ours(run)
    finally:
        run.give_up("timed")
        # The audit of a run with large calls would otherwise be timed with the next workload.
        while run.view().publication == "pending":
            await asyncio.sleep(0.02)


async def serve(name, *settings):
    if name in PEERS:
        open_box = partial(PEERS[name], *settings)
    elif name == "floor":
        from benchmarks.race.floor import floor

        open_box = partial(floor, *settings)
    else:
        from bashpar.client import Client

        open_box = partial(ours, Client(*settings))
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(64))
    results, sys.stdout = sys.stdout, sys.stderr
    ongoing = None
    for line in sys.stdin:
        workload, options = json.loads(line)
        if workload == "more":
            samples = await anext(ongoing)
        else:
            work = (
                ongoing.aclose()
                if workload == "stop"
                else getattr(workloads, workload)(open_box, **options)
            )
            if inspect.isasyncgen(work):
                ongoing, work = work, anext(work)
            samples = await work
            # A contender's clearing up is no part of the next one's time.
            time.sleep(0.5)
        print(json.dumps(samples), file=results, flush=True)


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
