"""A run on a real game server, which the agent plays through relayed ports."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bashpar.errors import BashparError, InvalidError
from bashpar.formats.worlds.azerothcore.forwarding import forwarding
from bashpar.formats.worlds.azerothcore.lock_outs import lock_out
from bashpar.formats.worlds.azerothcore.roster import Roster
from bashpar.formats.worlds.azerothcore.servers import Server, Servers
from bashpar.formats.worlds.azerothcore.soap import new_password
from bashpar.formats.worlds.clock import GameClock
from bashpar.formats.worlds.judge.reader import Subject, WorldDatabaseAwayError
from bashpar.formats.worlds.judge.sampler import CharacterGoneError
from bashpar.formats.worlds.task import Task
from bashpar.rules.samples import Sample
from bashpar.runs.game import Answer, Call
from bashpar.runs.journal import RunOverError
from bashpar.runs.live import LiveRun
from bashpar.sandbox.sandbox import Sandbox
from bashpar.store.retry import DATABASE_RETRY_SECONDS, retry_in_thread, retrying
from bashpar.store.tables.worlds import CharacterRow
from bashpar.wire import Tool

logger = logging.getLogger(__name__)

CONSOLE_RETRY_SECONDS = 60
_MISSED_SAMPLE = "the judge missed samples, so a time may be late or a short visit unseen"
_SAVE_POLLS = 25
_SAVE_POLL_SECONDS = 0.2


async def prove_start(server: Server, task: Task, guid: int) -> None:
    """Raise InvalidError unless the task can be played on this server, by this character."""
    server.check_game_ports(task.world.ports)
    task.check_start(await server.judge.sample(guid, Subject(0, task.rules.watch)))
    if await asyncio.to_thread(server.reader.shares_account, guid):
        raise InvalidError(
            "the character's account holds others, which its agent could play or delete; give it "
            "an account of its own"
        )


class ServerWorld:
    _server: Server
    _character: CharacterRow

    def __init__(
        self, run: LiveRun, task: Task, clock: GameClock, servers: Servers, roster: Roster
    ) -> None:
        self.tools: list[Tool] = []
        self._run, self._task, self._clock = run, task, clock
        self._servers, self._roster = servers, roster
        self._lock_out = partial(lock_out, servers, roster)

    async def open(self, sandbox: Sandbox, *, resumed: bool) -> str:
        world = self._task.world
        with self._our_fault():
            self._server = await self._servers.get(world.server)
            self._character = await retry_in_thread(self._roster.claim, self._run.row)
            await retrying(self._set_password, CONSOLE_RETRY_SECONDS)
        for port in world.ports:
            await sandbox.listen(port, forwarding(self._server.settings.host, port))
        addresses = ", ".join(f"127.0.0.1:{port}" for port in world.ports)
        return (
            f"You play {self._character.name} on an AzerothCore server (3.3.5a), which the `bash` "
            f"tool's shell reaches at {addresses}. If your model's provider has an outage, you are "
            f"logged out while the clock stands still; log in again. Your account is "
            f"{self._character.account}. For this run, its only password is "
            f"{self._character.password}. {self._character.login}"
        ).strip()

    async def first_sample(self) -> Sample:
        with self._our_fault():
            start = await retrying(lambda: self._read(0), DATABASE_RETRY_SECONDS)
            self._task.check_start(start)
        return start

    async def next_sample(self, last: Sample) -> Sample:
        interval, limit = self._task.sample_seconds, self._task.time_limit_seconds
        clock, asked_at, missed = self._clock, self._clock.now(), False
        with self._our_fault():
            # Every run of this manager wakes on the same beat, and so shares one read.
            while await clock.until(min(clock.now() + -time.monotonic() % interval, limit)):
                if clock.now() >= limit:
                    break
                try:
                    sample = await self._read(0)
                except WorldDatabaseAwayError as error:
                    if clock.now() - asked_at > DATABASE_RETRY_SECONDS:
                        raise
                    logger.warning("run %s misses a sample: %s", self._run.id, error)
                    if not missed:
                        await self._run.tell_admin(f"{_MISSED_SAMPLE}: {error}")
                    missed = True
                    continue
                # Stamped after the read, so that a slow one can't date a deed too early.
                if (now := clock.now()) < limit:
                    return replace(sample, play_seconds=now)
            return await self._last_sample()

    async def perform(self, call: Call) -> Answer:
        raise InvalidError("a real server has no tools; connect to its ports from `bash`")

    async def log_in(self) -> None:
        with self._our_fault():
            name = self._character.name
            await retrying(lambda: self._server.console.let_in(name), CONSOLE_RETRY_SECONDS)

    async def log_out(self) -> None:
        """The console takes a character out at once, in a fight too, so any moment is safe."""
        with self._our_fault():
            await retrying(
                lambda: self._server.console.keep_out(self._character.name, "The clock is paused"),
                CONSOLE_RETRY_SECONDS,
            )

    async def close(self) -> None:
        if not (character := await retry_in_thread(self._roster.of_run, self._run.id)):
            return
        try:
            await retrying(lambda: self._lock_out(character), CONSOLE_RETRY_SECONDS)
        except BashparError as error:
            await self._run.tell_admin(
                f"{character.name} wasn't locked out at the run's end, so the server tries again "
                f"until it is: {error}"
            )

    async def _set_password(self) -> None:
        """It goes on record first, so that whatever happens next, it is replaced in the end."""
        console, character = self._server.console, self._character
        account = character.account = character.account or await console.account_of(character.name)
        password = character.password = character.password or new_password()
        await retry_in_thread(self._roster.save_login, character)
        await console.set_password(account, password)

    async def _last_sample(self) -> Sample:
        # With its processes stopped, the agent can't play on even if the console is away.
        for sandbox in list(self._run.containers.attached.values()):
            await sandbox.freeze(True)
        # The last sample can't wait for a console that is away, so `close` does the retrying.
        with contextlib.suppress(BashparError):
            await self._lock_out(self._character)
        limit = self._task.time_limit_seconds
        # The save that a log-out makes is queued, and lands a moment later.
        for _ in range(_SAVE_POLLS):
            sample = await retrying(lambda: self._read(limit), DATABASE_RETRY_SECONDS)
            if not sample.online:
                break
            await asyncio.sleep(_SAVE_POLL_SECONDS)
        return sample

    async def _read(self, seconds: float) -> Sample:
        subject = Subject(seconds, self._task.rules.watch)
        return await self._server.judge.sample(int(self._character.guid), subject)

    @contextlib.contextmanager
    def _our_fault(self) -> Iterator[None]:
        """Void the run. The public cause is general, since errors name the server's addresses."""
        try:
            yield
        except (CharacterGoneError, RunOverError):
            raise
        except BashparError as error:
            self._run.end_soon("void", "the game server failed", notice=str(error))
            raise RunOverError("void") from None
