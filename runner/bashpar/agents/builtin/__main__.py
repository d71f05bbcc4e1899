"""The built-in agent as a hosted harness, whose run and model need no credentials."""

import argparse
import sys
from uuid import uuid4

from .loop import Agent, RefusedError
from .models import APIS, Turn
from .web import HttpError, Json, fetch

# No request here has a timeout: an outage holds it open, for hours if need be.


class HttpRun:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")

    def view(self) -> Json:
        return fetch(self._url, None, {}, timeout_s=None)

    def call(self, tool: str, args: Json) -> Json:
        once = {"idempotency-key": uuid4().hex}
        try:
            return fetch(f"{self._url}/calls", {"tool": tool, "args": args}, once, timeout_s=None)
        except HttpError as error:
            if error.passing:
                raise
            raise RefusedError(error.detail) from None

    def give_up(self, reason: str) -> Json:
        return fetch(f"{self._url}/give-up", {"reason": reason}, {}, timeout_s=None)


def _log(turn: Turn) -> None:
    lines = [turn.text, *(f"> {call.name} {call.args}" for call in turn.calls)]
    print(*filter(None, lines), sep="\n", flush=True)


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
    try:
        Agent(model, _log).play(HttpRun(options.run_url))
    except HttpError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
