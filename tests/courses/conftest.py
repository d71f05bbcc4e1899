import secrets

import pytest

from bashpar.formats.courses.check import check_room, draft_room
from bashpar.formats.courses.pack import load_room
from bashpar.judging.referees import Referees
from bashpar.sandbox.choose import choose_backend
from bashpar.sandbox.pool import Sandboxes
from bashpar.settings import Settings
from tests.support.backends import QUICKEST


@pytest.fixture(scope="session")
async def check():
    """Check a room of a pack, by default on one seed at its default dials."""
    pools = {}

    async def check(
        pack, name, *, sandbox=QUICKEST, seeds=1, every_level=False, dials=None, **options
    ):
        if sandbox not in pools:
            backend = choose_backend(Settings(sandbox=sandbox), f"test{secrets.token_hex(4)}")
            pools[sandbox] = Referees(Sandboxes(backend))
        referees, source = pools[sandbox], load_room(pack, name)
        room = await draft_room(referees.sandboxes.backend, source)
        levels = None if every_level else [dials or room.dials]
        return await check_room(referees, source, room, seeds=seeds, levels=levels, **options)

    yield check
    for referees in pools.values():
        await referees.sandboxes.close()
