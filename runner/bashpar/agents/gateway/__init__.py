"""The metering gateway: a hosted agent's only way to a model.

    async with provider_client() as client:                  # one for the whole manager
        gateway = await open_gateway(
            run, home=home, client=client, models=["gpt-5.5"], holdout=False,
            entrant=budget, outage_limit_s=rules.outage_seconds, used=run.play.usage,
        )
        ...                                                  # serve `gateway`, an ASGI app
        await gateway.aclose()                               # before the run's last entry

`run` is a MeteredRun. `budget` is the entrant's Account: one Budget for all their runs, whose
limit is `read_providers(home).budgets.entrant_usd`. To check a model before there is a run, use
`read_providers(home).offering(model, holdout=...)`.
"""

from bashpar.agents.gateway.app import Gateway
from bashpar.agents.gateway.budget import Account, Budget
from bashpar.agents.gateway.opening import open_gateway, provider_client
from bashpar.agents.gateway.providers import read_providers
from bashpar.agents.gateway.run import MeteredRun

__all__ = [
    "Account",
    "Budget",
    "Gateway",
    "MeteredRun",
    "open_gateway",
    "provider_client",
    "read_providers",
]
