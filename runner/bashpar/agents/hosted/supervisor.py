"""Keeps a hosted agent going: tells it to continue when it stops, and restarts it if it crashes."""

import math
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from bashpar.agents.hosted import harnesses
from bashpar.agents.hosted.logs import LogWriter
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.policy import Policy
from bashpar.rules.entries import End
from bashpar.runs.live import LiveRun
from bashpar.sandbox.sandbox import CommandResult, Sandbox
from bashpar.store.database import Database
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.agents import HostedRunRow

# The run's own limits end the command. The wrapper can't wait for more than about 24 days.
_COMMAND_S = 20 * 86_400
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.5, 60


@dataclass(eq=False)
class Supervisor:
    """It is also the gateway's MeteredRun, which is how it learns of outages."""

    run: LiveRun
    manifest: AgentManifest
    route: harnesses.Route | None
    policy: Policy
    hosted: HostedRunRow
    log: LogWriter
    database: Database
    _excused: bool = False
    """Since the command started, something that isn't its fault may have broken it."""

    @property
    def under_way(self) -> bool:
        # Exploring a room is free, and in a world one call is a look around.
        play = self.run.play
        if not self.run.course.rooms:
            return play.calls > 1
        return any(room.outcomes for room in play.rooms)

    async def record(self, kind: str, meta: Mapping[str, Any], payload: Any) -> object:
        return await self.run.record(kind, meta, payload)

    def paused(self, reason: str) -> AbstractAsyncContextManager[object]:
        self._excused = True
        self.log.remark(f"{reason}; the clock and the agent are stopped")
        return self.run.paused(reason)

    def end_soon(self, status: End, reason: str) -> None:
        self.run.end_soon(status, reason)

    async def supervise(self, sandbox: Sandbox, *, resumed: bool) -> None:
        """Run the command, or take up the one that is running, until the run is over."""
        hosted, policy = self.hosted, self.policy
        self._excused = resumed
        restarts: float = policy.restarts
        longest_wait_s: float = _LONGEST_WAIT_S
        if self.manifest.harness == "builtin":
            # Its crash comes from our code or the provider, so it wrecks nothing. Nor does it void
            # or pause anything, since a build can replace that code. The run's limits end it.
            restarts = longest_wait_s = math.inf
        # The counts are stored, so a manager that takes over draws the same conclusion.
        while hosted.stops <= policy.continues and hosted.crashes <= restarts:
            restarting = AsyncRetrying(
                retry=retry_if_result(lambda crashed: crashed and hosted.crashes <= restarts),
                wait=wait_exponential(_FIRST_WAIT_S * 2**hosted.crashes, max=longest_wait_s),
            )
            await restarting(self._run_once, sandbox)
        if hosted.crashes > restarts:
            self.run.end_soon("wrecked", f"the agent crashed {hosted.crashes} times")
        else:
            self.run.end_soon("gave_up", f"the agent stopped {hosted.stops} times before the end")

    async def _run_once(self, sandbox: Sandbox) -> bool:
        """Return whether the command crashed."""
        # Calls are held until the clock runs, so this gives the agent no head start.
        await self.run.phase.settled()
        exits, has_session = self.hosted.exits, self.hosted.stops > 0
        start = harnesses.Start(self.manifest, self.run.id, self.route, exits, has_session)
        command = harnesses.command(start)
        key = -1 - exits  # Ledger positions are the keys from 0 up.
        result = await sandbox.bash(command, timeout_s=_COMMAND_S, cap=2000, key=key)
        crashed = self._count(result)
        await retry_in_thread(self._save)
        sandbox.link.acknowledge(key)
        await sandbox.reset()
        return crashed

    def _count(self, result: CommandResult) -> bool:
        """Note an exit, and tell whether it counts as a crash."""
        hosted, excused, self._excused = self.hosted, self._excused, False
        crashed = result.exit_code != 0 and not excused
        hosted.exits += 1
        hosted.crashes += crashed
        hosted.stops += result.exit_code == 0
        remark = f"the agent exited with code {result.exit_code}, and the run isn't over"
        self.log.remark(f"{remark}\n{result.text}".rstrip())
        return crashed

    def _save(self) -> None:
        with self.database.write() as session:
            session.merge(self.hosted)
