"""Setting up a run's gateway from the data folder."""

import asyncio
from collections.abc import Iterator, Sequence
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path

import httpx2

from bashpar.agents.gateway.app import Gateway
from bashpar.agents.gateway.budget import Budget
from bashpar.agents.gateway.prices import Tariff
from bashpar.agents.gateway.providers import read_providers
from bashpar.agents.gateway.run import MeteredRun
from bashpar.agents.gateway.upstream import Upstream
from bashpar.agents.gateway.wires import WIRES


def provider_client() -> httpx2.AsyncClient:
    """Return the client that all gateways share."""
    return httpx2.AsyncClient(
        # A full pool would look like an outage.
        limits=httpx2.Limits(max_connections=None),
        # Nothing may carry over from one run's exchange to another's.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
    )


async def open_gateway(
    run: MeteredRun,
    *,
    home: Path,
    client: httpx2.AsyncClient,
    models: Sequence[str],
    holdout: bool,
    entrant: Budget,
    outage_limit_s: float,
) -> Gateway:
    """Read providers, keys and prices as they are now; they then hold for the whole run.

    Raises:
        BashparError: A model isn't on offer for this kind of run, or a file or key is unusable.
    """
    config = read_providers(home)

    def upstreams() -> Iterator[Upstream]:
        for model in models:
            for name, provider in config.offering(model, holdout=holdout).items():
                tariff, key = Tariff(home, provider.prices_as or name, model), provider.key(home)
                for api in provider.apis:
                    yield Upstream(name, provider, model, WIRES[api], tariff, client, key)

    found = await asyncio.to_thread(lambda: list(upstreams()))
    return Gateway(run, found, config.budgets, entrant, outage_limit_s)
