"""One run's gateway, as an ASGI app."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from bashpar.agents.gateway.budget import Budget, Hold, OutOfBudgetError, reserved
from bashpar.agents.gateway.history import History, Unfinished
from bashpar.agents.gateway.outage import Traffic
from bashpar.agents.gateway.providers import Budgets
from bashpar.agents.gateway.relay import Relay, error_body, send_head
from bashpar.agents.gateway.request import ModelRequest, vet_request
from bashpar.agents.gateway.run import MeteredRun
from bashpar.agents.gateway.transcript import ReplyWriter, Transcript
from bashpar.agents.gateway.upstream import Upstream
from bashpar.agents.gateway.wires import WIRES
from bashpar.bodies import read_body
from bashpar.errors import BashparError, NotFoundError

MAX_REQUEST_BYTES = 32 * 1024 * 1024
MAX_PARALLEL = 16
"""Further requests wait their turn, unread."""
_ROUTES = {f"/v1{wire.path}": wire for wire in WIRES.values()}


class Gateway:
    """It checks no credentials, so serve it only to the run's own agent."""

    def __init__(
        self,
        run: MeteredRun,
        upstreams: Sequence[Upstream],
        budgets: Budgets,
        entrant: Budget,
        outage_limit_s: float,
    ) -> None:
        self._run = run
        self._upstreams = upstreams
        self._tokens = Budget("the run's budget in tokens", budgets.run_tokens)
        self._dollars = [Budget("the run's budget in dollars", budgets.run_usd), entrant]
        self._transcript = Transcript(run, budgets)
        self._traffic = Traffic(run, outage_limit_s)
        self._turns = asyncio.Semaphore(MAX_PARALLEL)

    async def resume(self, history: History) -> None:
        """Count what earlier managers carried, and close what they left open. Call it first."""
        self._transcript.exchanges = history.exchanges
        self._transcript.stored_bytes = history.stored_bytes
        self._charge(history.tokens, history.priced_usd)
        for exchange in history.unfinished:
            await self._close_unfinished(exchange)

    async def aclose(self) -> None:
        """Cut the open exchanges, and return once their usage is recorded.

        Call it before the run's last ledger entry.
        """
        await self._traffic.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        started = False

        async def send_noting_start(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            async with self._turns:
                await self._serve(Request(scope, receive), send_noting_start)
        except ClientDisconnect:
            return
        except BashparError as error:
            if isinstance(error, OutOfBudgetError):
                self._run.end_soon("out_of_budget", str(error))
            body = b""
            if not started:
                headers = {"content-type": "application/json", "x-should-retry": "false"}
                await send_head(send, error.status, headers)
                body = error_body(error.code, str(error))
            await send({"type": "http.response.body", "body": body})

    def _charge(self, tokens: int, cost_usd: float) -> None:
        self._tokens.spent += tokens
        for budget in self._dollars:
            budget.spent += cost_usd

    async def _close_unfinished(self, exchange: Unfinished) -> None:
        meta, meter = exchange.reply.meta, exchange.reply.metered()
        usage, rates = replace(meter.usage(exchange.request_bytes), cost_usd=None), None
        for upstream in self._upstreams:
            if (upstream.name, upstream.model) == (meta["provider"], meta["model"]):
                usage, rates = meter.bill(exchange.request_bytes, upstream.tariff, exchange.tier)
                break
        self._charge(usage.tokens, usage.cost_usd or 0)
        await ReplyWriter(self._transcript, meta).close(
            {"status": None, "failed": True}, usage, rates
        )

    async def _serve(self, http: Request, send: Send) -> None:
        wire = _ROUTES.get(http.scope["path"]) if http.method == "POST" else None
        if wire is None:
            raise NotFoundError(f"no such route; POST to {', '.join(_ROUTES)}")
        raw = await read_body(http.receive, http.headers.get("content-length"), MAX_REQUEST_BYTES)
        request = vet_request(raw, http.headers, wire, self._upstreams)
        hung_up = asyncio.ensure_future(http.receive())
        try:
            while True:
                relay, began_at = await self._exchange(request, send, hung_up)
                suspect = None if relay.cut else request.upstream
                outage = relay.failed and await self._traffic.outage_since(began_at, suspect)
                if relay.streamed or not outage:
                    return await relay.finish()
        finally:
            hung_up.cancel()

    async def _exchange(
        self, request: ModelRequest, send: Send, hung_up: asyncio.Future[Message]
    ) -> tuple[Relay, float]:
        """Make one attempt. It is paid for and on record when this returns."""
        charges = request.charges(self._tokens, self._dollars)
        while True:
            await self._traffic.flowing()
            least, most = request.least_output, request.output_limit
            async with reserved(charges, least=least, most=most) as hold:
                if hung_up.done():
                    raise ClientDisconnect
                # Money held through an outage would stall the entrant's other runs.
                if self._traffic.stopped:
                    continue
                with self._traffic.exchange():
                    began_at = time.monotonic()
                    return await self._relay(request, send, hold), began_at

    async def _relay(self, request: ModelRequest, send: Send, hold: Hold) -> Relay:
        body = request.outgoing(hold.output_tokens)
        relay = Relay(request, send, await self._transcript.open(request, body))
        try:
            async with self._traffic.cuttable():
                await relay.pump(body)
        finally:
            hold.usage, rates = relay.bill()
            await relay.record(hold.usage, rates)
        return relay
