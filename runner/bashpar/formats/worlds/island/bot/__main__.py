"""Plays the run whose container it is started in."""

import json
import runpy
import shutil

from .goals import Bot
from .player import Json, RunOverError


def main() -> None:
    # The command is a Python file. Loading it spares a process for each call.
    exchange = runpy.run_path(str(shutil.which("standings")))["exchange"]

    def call(tool: str, args: Json) -> Json:
        answer = json.loads(exchange({"tool": tool, "args": args}))
        if "error" in answer:
            raise RunOverError(answer["error"])
        reply: Json = json.loads(answer["output"])
        return reply

    try:
        Bot(call).play()
    except RunOverError as end:
        print(end)


if __name__ == "__main__":
    main()
