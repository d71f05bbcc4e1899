"""Starts the hosted agent of each run that has one."""

from bashpar.runs.manager import RunManager


class Hosting:
    def __init__(self, runs: RunManager) -> None:
        self._runs = runs

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *_: object) -> None:
        pass
