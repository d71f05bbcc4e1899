"""Opens the runs of holdouts and heats when they are due."""

from bashpar.runs.manager import RunManager


class Scheduler:
    def __init__(self, runs: RunManager) -> None:
        self._runs = runs

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *_: object) -> None:
        pass
