"""An eval on a server. It plays on whether or not anyone follows it."""

import time
from collections.abc import Callable
from pathlib import Path

from bashpar.client.client import Client, api_path
from bashpar.rules.eval_report import EvalReport
from bashpar.rules.evals import EvalProgress, Resumption

_SHORTEST_POLL_S, _LONGEST_POLL_S = 0.1, 1.0


class Eval:
    def __init__(self, client: Client, eval_id: str) -> None:
        self._client, self.id = client, eval_id

    def progress(self) -> EvalProgress:
        return self._client.get(api_path("evals", self.id), EvalProgress)

    def wait(self, on_progress: Callable[[EvalProgress], object] | None = None) -> EvalReport:
        """Return the report once the eval is done, or has stopped and has no live run."""
        while True:
            progress = self.progress()
            if on_progress:
                on_progress(progress)
            if progress.state != "running" and not progress.live:
                return self.report()
            # Each look takes the manager's time from the runs, so they are rare until the end.
            left_s = 1 if progress.seconds_left is None else progress.seconds_left
            time.sleep(min(max(left_s / 4, _SHORTEST_POLL_S), _LONGEST_POLL_S))

    def report(self) -> EvalReport:
        """Of the runs so far."""
        return self._client.get(api_path("evals", self.id, "report"), EvalReport)

    def stop(self) -> EvalProgress:
        return self._client.post(api_path("evals", self.id, "stop"), None, EvalProgress)

    def resume(
        self, *, concurrency: int | None = None, budget_usd: float | None = None
    ) -> EvalProgress:
        pace = Resumption(concurrency, budget_usd)
        return self._client.post(api_path("evals", self.id, "resume"), pace, EvalProgress)

    def delete(self) -> None:
        """Its runs stay, as any other practice."""
        self._client.delete(api_path("evals", self.id))

    def save_trajectories(self, folder: Path) -> list[Path]:
        """Save each run that counts as an ATIF trajectory, named by its id."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = []
        for cell in self.report().cells:
            if cell.run and cell.run.isalnum() and cell.to_par is not None:
                paths.append(folder / f"{cell.run}.json")
                self._client.download(api_path("runs", cell.run, "trajectory"), paths[-1])
        return paths
