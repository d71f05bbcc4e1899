"""The metering gateway: a hosted agent's only way to a model.

    async with provider_client() as client:                  # one for the whole manager
        gateway = await open_gateway(
            run, home=home, client=client, models=["gpt-5.5"], holdout=False,
            entrant=budget, outage_limit_s=rules.outage_seconds,
        )
        await gateway.resume(read_history(...))              # if the run was taken over
        ...                                                  # serve `gateway`, an ASGI app
        await gateway.aclose()                               # before the run's last entry

`run` is a MeteredRun, and `budget` is the Budget that the run may spend of its entrant's. To check
a model before there is a run, use `read_providers(home).offering(model, holdout=...)`.
"""

from bashpar.agents.gateway.app import Gateway
from bashpar.agents.gateway.budget import Budget
from bashpar.agents.gateway.history import History, read_history
from bashpar.agents.gateway.opening import open_gateway, provider_client
from bashpar.agents.gateway.providers import read_providers

__all__ = [
    "Budget",
    "Gateway",
    "History",
    "open_gateway",
    "provider_client",
    "read_history",
    "read_providers",
]
