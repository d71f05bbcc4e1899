"""Plays world tasks on the run manager."""

from bashpar.runs.manager import RunManager


class Worlds:
    def __init__(self, runs: RunManager) -> None:
        self._runs = runs

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *_: object) -> None:
        pass
