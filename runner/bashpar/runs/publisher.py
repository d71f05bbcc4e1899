"""Re-grades, signs and publishes each run that has ended."""

from bashpar.runs.manager import RunManager


class Publisher:
    def __init__(self, runs: RunManager) -> None:
        self._runs = runs

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *_: object) -> None:
        pass
