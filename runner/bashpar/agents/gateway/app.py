"""One run's gateway, as an ASGI app."""

import asyncio
import time
from collections.abc import Sequence

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from bashpar.agents.gateway.budget import Budget, Hold, OutOfBudgetError, reserved
from bashpar.agents.gateway.health import Health
from bashpar.agents.gateway.history import History, Unfinished
from bashpar.agents.gateway.meter import Estimate
from bashpar.agents.gateway.outage import Traffic
from bashpar.agents.gateway.outbox import Outbox
from bashpar.agents.gateway.providers import Budgets
from bashpar.agents.gateway.relay import JSON_HEAD, Relay, error_body
from bashpar.agents.gateway.request import ModelRequest, parse_request, vet_request
from bashpar.agents.gateway.run import MeteredRun
from bashpar.agents.gateway.share import TrafficShare
from bashpar.agents.gateway.transcript import ReplyWriter, Transcript
from bashpar.agents.gateway.upstream import Upstream
from bashpar.agents.gateway.wires import WIRES
from bashpar.errors import BashparError, BusyError, NotFoundError
from bashpar.serving.bodies import read_body

MAX_REQUEST_BYTES = 32 << 20
MAX_PARALLEL = 16
"""Further requests wait their turn, unread."""
MAX_SENDS = 3
"""Of one request, which may itself be what brings the provider down."""
GRACE_S = 120
"""How long replies are still read after the run's end, for the counts that only their end has."""
_ROUTES = {f"/v1{wire.path}": wire for wire in WIRES.values()}


class Gateway:
    """It checks no credentials, so serve it only to the run's own agent."""

    def __init__(
        self,
        run: MeteredRun,
        upstreams: Sequence[Upstream],
        budgets: Budgets,
        entrant: Budget,
        share: TrafficShare,
        outage_limit_s: float,
    ) -> None:
        self._run = run
        self._upstreams = upstreams
        self._share = share
        self._tokens = Budget("the run's budget in tokens", budgets.run_tokens)
        self._dollars = [Budget("the run's budget in dollars", budgets.run_usd), entrant]
        self._transcript = Transcript(run, budgets)
        self._traffic = Traffic(run, outage_limit_s)
        self._turns = asyncio.Semaphore(MAX_PARALLEL)
        self._relied_on: set[tuple[str, str, str]] = set()

    async def resume(self, history: History) -> None:
        """Count what earlier managers carried, and close what they left open. Call it first."""
        self._transcript.exchanges = history.exchanges
        self._transcript.stored_bytes = history.stored_bytes
        self._traffic.down_for_s = history.down_for_s
        self._relied_on |= history.relied_on
        self._charge(history.tokens, history.priced_usd)
        for exchange in history.unfinished:
            await self._close_unfinished(exchange)

    async def aclose(self, grace_s: float = GRACE_S) -> None:
        """Take no more requests, and return once the open ones' usage is recorded.

        Call it before the run's last ledger entry. Give no grace only when the agent can have had
        no hand in the moment: its open exchanges then get the mild estimate.
        """
        await self._traffic.close(grace_s)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        outbox = Outbox(send, self._share)
        try:
            async with self._turns:
                await self._serve(Request(scope, receive), outbox)
        except ClientDisconnect:
            return
        except BashparError as error:
            if isinstance(error, OutOfBudgetError):
                self._run.end_soon("out_of_budget", str(error))
            body = b""
            if not outbox.started:
                retry = "true" if isinstance(error, BusyError) else "false"
                outbox.start(error.status, JSON_HEAD | {"x-should-retry": retry})
                body = error_body(error.code, str(error))
            await outbox.end(body)
        finally:
            outbox.discard()

    def _may_be_out(self, upstream: Upstream) -> bool:
        """Otherwise an agent could name a model that never works, and call it to void a bad run."""
        return upstream.key_of_model in self._relied_on or not self._run.under_way

    def _charge(self, tokens: int, cost_usd: float) -> None:
        self._tokens.spent += tokens
        for budget in self._dollars:
            budget.spent += cost_usd

    async def _close_unfinished(self, exchange: Unfinished) -> None:
        meta, meter = exchange.meta, exchange.metered()
        named = meta["provider"], meta["model"]
        tariffs = (each.tariff for each in self._upstreams if (each.name, each.model) == named)
        estimate = Estimate.likely(exchange.request_bytes)
        bill = meter.bill(estimate, next(tariffs, None), exchange.tier)
        self._charge(bill.usage.tokens, bill.usage.cost_usd or 0)
        await ReplyWriter(self._transcript, meta).close({"status": None, "failed": True}, bill)

    async def _serve(self, http: Request, outbox: Outbox) -> None:
        wire = _ROUTES.get(http.scope["path"]) if http.method == "POST" else None
        if wire is None:
            raise NotFoundError(f"no such route; POST to {', '.join(_ROUTES)}")
        raw = await read_body(http.receive, http.headers.get("content-length"), MAX_REQUEST_BYTES)
        hung_up = asyncio.ensure_future(http.receive())
        try:
            async with self._share.parsing():
                # Each form of a large request is freed as soon as the next one is made.
                body, size = parse_request(raw), len(raw)
                del raw
                request = vet_request(body, size, http.headers, wire, self._upstreams)
                del body
            for _ in range(MAX_SENDS):
                relay, began_at, health = await self._exchange(request, outbox, hung_up)
                if health == "down" and self._may_be_out(request.upstream):
                    self._relied_on.add(request.upstream.key_of_model)
                    await self._traffic.sit_out(request.upstream, began_at)
                if relay.streamed or health == "up":
                    break
            await relay.finish()
        finally:
            hung_up.cancel()

    async def _exchange(
        self, request: ModelRequest, outbox: Outbox, hung_up: asyncio.Future[Message]
    ) -> tuple[Relay, float, Health]:
        """Make one attempt. It is paid for and on record when this returns."""
        charges = request.charges(self._tokens, self._dollars)
        least, most = request.least_output, request.output_limit
        admitting = request.upstream.server.admitting
        while True:
            await admitting.wait()
            await self._traffic.flowing()
            async with reserved(charges, least=least, most=most) as hold, self._share.connections:
                if hung_up.done():
                    raise ClientDisconnect
                # Release the reservation during an outage, or the entrant's other runs would stall.
                if self._traffic.stopped or not admitting.is_set():
                    await asyncio.sleep(0)
                    continue
                with self._traffic.exchanges:
                    relay, began_at = Relay(request, outbox, self._share), time.monotonic()
                    return relay, began_at, await self._relay(relay, request, hold)

    async def _relay(self, relay: Relay, request: ModelRequest, hold: Hold) -> Health:
        upstream, traffic = request.upstream, self._traffic
        body = request.outgoing(hold.output_tokens)
        health: Health = "up"
        writer: ReplyWriter | None = None
        try:
            with upstream.server.requests:
                writer = await self._transcript.open(request, body)
                async with traffic.cuttable(with_grace=True):
                    await relay.pump(body, writer)
            if relay.answered:
                self._relied_on.add(upstream.key_of_model)
                upstream.server.forget_outage(upstream.key_of_model)
                traffic.down_for_s = 0
            elif relay.failed and self._may_be_out(upstream):
                async with traffic.cuttable():
                    health = await upstream.health()
        finally:
            if writer:
                outage = health == "down" and self._may_be_out(upstream)
                bill = relay.bill(hold.output_tokens, health, traffic.interrupted)
                hold.usage = bill.usage
                await writer.close(relay.outcome | {"outage": outage}, bill)
        return health
