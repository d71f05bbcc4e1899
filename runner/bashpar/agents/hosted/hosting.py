"""Starts the hosted agent of each run that has one."""

import asyncio
import math
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from bashpar.agents.gateway.app import GRACE_S, Gateway
from bashpar.agents.gateway.budget import Budget
from bashpar.agents.gateway.history import History, read_history
from bashpar.agents.gateway.opening import Gateways
from bashpar.agents.gateway.providers import read_providers
from bashpar.agents.gateway.wires.base import Json
from bashpar.agents.hosted import allowance, folder, harnesses, versions
from bashpar.agents.hosted.endpoint import AgentEndpoint
from bashpar.agents.hosted.logs import LogWriter
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.policy import read_policy
from bashpar.agents.hosted.serving import RelayedServer
from bashpar.agents.hosted.supervisor import Supervisor
from bashpar.agents.hosted.trials import Trials
from bashpar.errors import BashparError, ConflictError, UnavailableError
from bashpar.league.admission import SOLVER_PIN, Application
from bashpar.league.run_queries import RunQueries
from bashpar.league.seasons import Season
from bashpar.mcp.http import McpEndpoint
from bashpar.runs.calls import Calls
from bashpar.runs.live import LiveRun
from bashpar.sandbox.backend import Limits, Spec
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import FILE_BYTES, Sandbox
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.agents import AgentRow

ROLE = "agent"


class Hosting:
    def __init__(
        self,
        home: Path,
        database: Database,
        blobs: Blobs,
        runs: RunQueries,
        sandboxes: Callable[[], Sandboxes],
    ) -> None:
        self._home, self._database, self._blobs = home, database, blobs
        self._runs, self._sandboxes = runs, sandboxes
        self._trials, self._gateways, self._mcp = Trials(home), Gateways(home), McpEndpoint()

    async def close(self) -> None:
        async with aclosing(self._mcp):
            await self._gateways.aclose()

    async def check(self, season: Season, application: Application) -> None:
        """Refuse a run whose agent couldn't start. Once it was on record, it would be void."""
        if not (application.agent or application.repeat_of):
            return
        if not (agent := await asyncio.to_thread(self._vet, application)):
            return
        if agent.image and not await self._sandboxes().backend.has_image(agent.image):
            raise ConflictError(
                f"the image of {agent.name}@{agent.version} isn't on this server; submit it again"
            )
        await self._trials.require_fit(AgentManifest.model_validate(agent.manifest), application)

    def _vet(self, application: Application) -> AgentRow | None:
        entrant, pin = application.entrant, application.agent
        if application.repeat_of:
            pin = self._runs.get(application.repeat_of).agent
        if pin is None or pin == SOLVER_PIN:
            return None
        agent = self._database.query(versions.require_pinned, entrant, pin)
        manifest = AgentManifest.model_validate(agent.manifest)
        holdout = application.mode == "holdout"
        harnesses.api_for(manifest, self._home, holdout=holdout)
        providers = read_providers(self._home)
        for model in manifest.all_models:
            providers.require_prices(model, self._home, holdout=holdout)
        for model in [] if application.schedule else manifest.all_models:
            providers.require_keys(model, self._home, holdout=holdout)
            # Admission asks again. Refusing here keeps the reading of prices out of its lock.
            with self._database.read() as session:
                allowance.require_money(self._home, session, entrant, model)
        return agent

    async def host(self, calls: Calls) -> None:
        run, database = calls.run, self._database
        if run.row.agent is None:
            return
        agent = await retry_in_thread(
            database.query, versions.require_pinned, run.row.entrant, run.row.agent
        )
        log = LogWriter(database, run.id)
        run.closers.push_async_callback(log.save)
        run.spawn(log.keep_saving())
        try:
            supervisor, gateway = await self._prepare(run, agent, log)
        except BashparError as error:
            # A void run's cause is public, and this one may name files on the server.
            await run.tell_admin(str(error))
            raise UnavailableError("the server's settings for hosted agents are at fault") from None
        if agent.manifest["harness"] != "builtin":
            # A CLI that finds the MCP server slow starts without its tools.
            await self._mcp.load()
        resumed = ROLE in run.row.containers
        if resumed and gateway:
            await gateway.resume(await retry_in_thread(self._history, run))
        sandbox = (
            await run.containers.reattach(ROLE) if resumed else await self._start(calls, agent)
        )
        endpoint = RelayedServer(AgentEndpoint(calls, self._mcp, gateway, log), calls.share)
        await sandbox.listen(harnesses.PORT, endpoint.accept)
        await run.game.equip(sandbox)
        run.spawn(supervisor.supervise(sandbox, resumed=resumed))

    async def _prepare(
        self, run: LiveRun, agent: AgentRow, log: LogWriter
    ) -> tuple[Supervisor, Gateway | None]:
        home, holdout = self._home, run.row.mode == "holdout"
        manifest = AgentManifest.model_validate(agent.manifest)
        policy = await asyncio.to_thread(read_policy, home)
        route = await asyncio.to_thread(harnesses.api_for, manifest, home, holdout=holdout)
        hosted = await retry_in_thread(allowance.hosting_record, self._database, home, run.row)
        supervisor = Supervisor(run, manifest, route, policy, hosted, log, self._database)
        if manifest.model is None:
            return supervisor, None
        limit = math.inf if run.row.schedule else hosted.allowance_usd
        gateway = await self._gateways.open(
            supervisor,
            # A holdout's agent could signal to its owner's other runs by filling a common share.
            sharer=(run.row.entrant, run.id if run.row.schedule else None),
            models=manifest.all_models,
            holdout=holdout,
            entrant=Budget(allowance.BUDGET_NAME, limit),
            outage_limit_s=run.rules.outage_seconds,
        )
        run.closers.push_async_callback(
            lambda: gateway.aclose(GRACE_S if run.phase.name == "ending" else 0)
        )
        return supervisor, gateway

    def _history(self, run: LiveRun) -> History:
        ledgers, run_id = run.journal.ledgers, run.id
        headers = (entry.header for entry in ledgers.entries(run_id, payloads=False))
        return read_history(
            ((header.kind, header.meta, header.at) for header in headers),
            lambda seq: ledgers.entry(run_id, seq).data(Json),
        )

    async def _start(self, calls: Calls, agent: AgentRow) -> Sandbox:
        """Record the container only once its files are in, so no takeover finds it half made."""
        sandbox = await self._sandboxes().take(Spec(agent.image, Limits(**agent.limits)))
        try:
            layer = await retry_in_thread(versions.layer_of, self._database, agent)
            async with calls.share.archives.borrowed(agent.stored_bytes + FILE_BYTES * bool(layer)):
                await folder.restore(sandbox, self._blobs, agent, layer)
        except BaseException:
            sandbox.destroy()
            raise
        await calls.run.containers.hold(ROLE, sandbox)
        return sandbox
