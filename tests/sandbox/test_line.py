"""Starts wait for room: ranked runs first, and entrants in turn."""

import asyncio
from contextlib import asynccontextmanager

from bashpar.fair_share import on_behalf_of
from bashpar.sandbox import line
from bashpar.sandbox.backend import NoRoomError


async def test_a_flood_of_practice_starves_neither_a_ranked_run_nor_another_entrant(monkeypatch):
    monkeypatch.setattr(line, "RETRY_S", 0)
    queue, places, started, waiting = line.Line(make_room=lambda: None), [], [], set()

    async def start(name, entrant, ranked):
        @asynccontextmanager
        async def stopped(_):
            waiting.add(name)
            yield
            waiting.remove(name)

        async def attempt():
            if not places:
                raise NoRoomError("full")
            places.pop()
            started.append(name)

        with on_behalf_of(entrant), line.starting_for(ranked=ranked, waiting=stopped):
            await queue.through(attempt, judging=False)

    starts = [start(f"flood {number}", "mallory", False) for number in range(20)]
    everyone = asyncio.gather(*starts, start("other", "bob", False), start("ranked", "ann", True))
    while len(waiting) < 22:
        await asyncio.sleep(0)
    for _ in range(22):
        places.append(None)
        while places:
            await asyncio.sleep(0)
    await everyone
    assert started[0] == "ranked"
    assert started.index("other") <= 3
    assert not waiting
