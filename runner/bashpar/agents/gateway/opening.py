"""Setting up a run's gateway from the data folder."""

import asyncio
from collections.abc import Iterator, Sequence
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from weakref import WeakValueDictionary

import httpx2

from bashpar.agents.gateway.app import Gateway
from bashpar.agents.gateway.budget import Budget
from bashpar.agents.gateway.health import Server
from bashpar.agents.gateway.providers import read_providers
from bashpar.agents.gateway.run import MeteredRun
from bashpar.agents.gateway.share import TrafficShare
from bashpar.agents.gateway.upstream import Upstream
from bashpar.agents.gateway.wires import WIRES


def provider_client() -> httpx2.AsyncClient:
    """Return the client that all gateways share."""
    return httpx2.AsyncClient(
        # The pool has no limit, since a full one would look like an outage. Entrants have limits.
        limits=httpx2.Limits(max_connections=None),
        # Nothing may carry over from one run's exchange to another's.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
    )


class Gateways:
    """Opens a manager's gateways, and holds what they all know together."""

    def __init__(self, home: Path, client: httpx2.AsyncClient | None = None) -> None:
        self._home, self._client = home, client
        self._servers: dict[object, Server] = {}
        """By host and port."""
        self._shares: WeakValueDictionary[object, TrafficShare] = WeakValueDictionary()
        """By entrant, while they have a gateway."""

    async def open(
        self,
        run: MeteredRun,
        *,
        sharer: object,
        models: Sequence[str],
        holdout: bool,
        entrant: Budget,
        outage_limit_s: float,
    ) -> Gateway:
        """Read providers, keys and prices as they are now; they then hold for the whole run.

        Runs with the same `sharer` have one share of the manager between them. `entrant` is what
        the run may spend of its entrant's budget.

        Raises:
            BashparError: A model isn't on offer for this kind of run, or a file or key is unusable.
        """
        client = self._client = self._client or provider_client()
        config = read_providers(self._home)

        def upstreams(model: str) -> Iterator[Upstream]:
            for name, provider in config.offering(model, holdout=holdout).items():
                tariff, key = config.tariff(self._home, name, model), provider.key(self._home)
                address = provider.base_url.host, provider.base_url.port
                server = self._servers.setdefault(address, Server())
                for api in provider.apis:
                    yield Upstream(name, provider, model, WIRES[api], tariff, client, server, key)

        found = await asyncio.to_thread(lambda: [it for model in models for it in upstreams(model)])
        share = self._shares.setdefault(sharer, TrafficShare())
        return Gateway(run, found, config.budgets, entrant, share, outage_limit_s)

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()
