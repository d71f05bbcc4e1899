"""The metering gateway: a hosted agent's only way to a model.

    async with provider_client() as client:                  # one for the whole manager
        commons = Commons()                                  # likewise
        gateway = await open_gateway(
            run, home=home, client=client, commons=commons, sharer=entrant_name,
            models=["gpt-5.5"], holdout=False, entrant=budget, outage_limit_s=21_600,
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
from bashpar.agents.gateway.opening import Commons, open_gateway, provider_client
from bashpar.agents.gateway.providers import read_providers

__all__ = [
    "Budget",
    "Commons",
    "Gateway",
    "History",
    "open_gateway",
    "provider_client",
    "read_history",
    "read_providers",
]
