"""The metering gateway: a hosted agent's only way to a model.

    gateways = Gateways(home)                    # one for the whole manager
    gateway = await gateways.open(run, ...)
    await gateway.resume(read_history(...))      # if the run was taken over
    ...                                          # serve `gateway`, an ASGI app
    await gateway.aclose()                       # before the run's last entry

To check a model before there is a run, use `read_providers(home).offering(model, holdout=...)`.
"""
