"""Shuts a character out for good after its run, however long its server's console is away.

A ledger holds whatever its agent read or typed, and later opens to everyone. So the password that
a run was given has to stop working.
"""

import asyncio
import contextlib
import logging

from bashpar.background import BackgroundLoop, logging_failures
from bashpar.errors import BashparError
from bashpar.formats.worlds.azerothcore.roster import Roster
from bashpar.formats.worlds.azerothcore.servers import Servers
from bashpar.formats.worlds.azerothcore.soap import CommandRefusedError, new_password
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.worlds import CharacterRow

logger = logging.getLogger(__name__)

RETRY_SECONDS = 30.0
"""Longer than a try takes, so that no two managers ban one character at once."""


async def lock_out(servers: Servers, roster: Roster, character: CharacterRow) -> None:
    """Ban the character and replace its password, unless that is done or it was never let in."""
    if character.account is None or character.password is None:
        return
    console = (await servers.get(character.server)).console
    # A character or an account that has been deleted needs no more.
    with contextlib.suppress(CommandRefusedError):
        await console.keep_out(character.name, "The run is over")
    with contextlib.suppress(CommandRefusedError):
        await console.set_password(character.account, new_password())
    character.password = None
    await retry_in_thread(roster.save_login, character)


class LockOuts(BackgroundLoop):
    """Finishes those that runs left undone. The roster lists them, so a restart loses none."""

    def __init__(self, servers: Servers, roster: Roster) -> None:
        self._servers, self._roster = servers, roster

    async def _loop(self) -> None:
        while True:
            with logging_failures("locking characters out"):
                due = await asyncio.to_thread(self._roster.claim_lock_outs, RETRY_SECONDS)
                await asyncio.gather(*map(self._try, due))
            await asyncio.sleep(RETRY_SECONDS)

    async def _try(self, character: CharacterRow) -> None:
        try:
            await lock_out(self._servers, self._roster, character)
        except BashparError as error:
            logger.warning("%s isn't locked out yet: %s", character.name, error)
