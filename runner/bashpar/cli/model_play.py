"""A run as the built-in agent plays it from the terminal: shown live, with its tokens reported."""

import json
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Self

from rich.console import Console
from rich.live import Live

from bashpar.agents.builtin import ModelTurn, RefusedError, Tokens
from bashpar.cli.output import scorecard_table
from bashpar.client import Client, Run
from bashpar.client.client import api_path
from bashpar.errors import ConflictError, InvalidError, TooLargeError, UnavailableError
from bashpar.tables import printable


class ShownRun:
    """Draws on stderr: a line for each step and, on a terminal, the scorecard under them."""

    def __init__(self, client: Client, run: Run) -> None:
        self.tokens = Tokens()
        self._client, self._run = client, run
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        self._live = Live(console=self._console, transient=True, auto_refresh=False)

    def __enter__(self) -> Self:
        self._line(f"Run {self._run.id}", "bold")
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        if self._run.live:
            self._line(f"While its server is up, play on with --resume {self._run.id}", "bold")

    def on_turn(self, turn: ModelTurn) -> None:
        self.tokens += turn.tokens
        # A lost report is not worth the run.
        with suppress(ConflictError, InvalidError, UnavailableError):
            path = api_path("runs", self._run.id, "reported-usage")
            self.tokens = self._client.post(path, turn.tokens, Tokens)
        if turn.text.strip():
            self._line(" ".join(turn.text.split()), "dim")
        if self._console.is_terminal:
            self.view()

    def warn(self, text: str) -> None:
        self._console.print(text, style="yellow")

    def view(self) -> dict[str, Any]:
        view = self._run.view()
        title = f"{sum(asdict(self.tokens).values()):,} tokens"
        self._live.update(scorecard_table(view.card, title), refresh=True)
        return asdict(view)

    def call(self, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        self._line(f"{tool} {json.dumps(args, ensure_ascii=False)}")
        try:
            reply = self._run.call(tool, args)
        except (InvalidError, TooLargeError, ConflictError, UnicodeEncodeError) as error:
            self._line(f"  refused: {error}", "yellow")
            raise RefusedError(str(error)) from None
        if reply.verdict:
            self._line(
                f"  {reply.verdict}: {reply.output}",
                "red" if reply.verdict == "failed" else "green",
            )
            self.view()
        return asdict(reply)

    def give_up(self, reason: str) -> None:
        with suppress(ConflictError):
            self._run.give_up(reason)

    def _line(self, text: str, style: str | None = None) -> None:
        self._console.print(printable(text[:500]), style=style, no_wrap=True, overflow="ellipsis")
