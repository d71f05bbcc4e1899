"""The built-in agent as a hosted harness, whose run and model need no credentials."""

import argparse
import sys
import time
from uuid import uuid4

from .conversation import ModelError
from .loop import Agent, RefusedError
from .models import APIS
from .turns import ModelTurn
from .web import HttpError, Json, fetch, retrying

FIRST_WAIT_S = 2.0


class HttpRun:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")

    def view(self) -> Json:
        return self._fetch("", None, {})

    def call(self, tool: str, args: Json) -> Json:
        once = {"idempotency-key": uuid4().hex}
        try:
            return self._fetch("/calls", {"tool": tool, "args": args}, once)
        except HttpError as error:
            if error.passing:
                raise
            raise RefusedError(error.detail) from None

    def give_up(self, reason: str) -> Json:
        return self._fetch("/give-up", {"reason": reason}, {})

    def _fetch(self, path: str, body: Json | None, headers: dict[str, str]) -> Json:
        # No request has a timeout: an outage holds it open, for hours if need be.
        return retrying(lambda: fetch(self._url + path, body, headers, None))


class Attendant:
    """Logs the turns, and sits out a model that can't be used.

    An exit would count as a crash, and five wreck the run. Waiting keeps it open with its clock
    running, so an entrant gains nothing by bringing a failure about.
    """

    def __init__(self) -> None:
        self._wait_s = FIRST_WAIT_S

    def on_turn(self, turn: ModelTurn) -> None:
        if turn.calls:
            self._wait_s = FIRST_WAIT_S
        if lines := list(filter(None, [turn.text, *(f"> {c.name} {c.args}" for c in turn.calls)])):
            print(*lines, sep="\n", flush=True)

    def on_failure(self, error: ModelError) -> None:
        print(f"The model failed: {error}\nAsking again in {self._wait_s:g} s.", flush=True)
        time.sleep(self._wait_s)
        # The wait has no cap, since each try may be billed. The run's own limits end it.
        self._wait_s *= 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run-url", required=True, help="ends in /v1/runs/ID")
    parser.add_argument("--base-url", required=True, help="the model's; ends in /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--api", choices=APIS, default="chat")
    parser.add_argument("--effort")
    options = parser.parse_args()
    model = APIS[options.api](
        options.base_url, options.model, effort=options.effort, timeout_s=None
    )
    attendant = Attendant()
    try:
        Agent(model, attendant.on_turn, on_failure=attendant.on_failure).play(
            HttpRun(options.run_url)
        )
    except HttpError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
