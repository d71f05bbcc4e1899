#!/usr/bin/env python3
"""usage: standings                       the task, the time left and what the judge has seen
       standings TOOL [NAME=VALUE ...]   call a tool, as in `standings travel to=2`
       standings give-up WHY             end the run as not met

A tool's reply goes to stdout, and the exit code is 1 if the game refused. A call that couldn't be
made says why on stderr, and exits with 2.

To spare a process for each call, write lines of {"tool": ..., "args": {...}} to the unix socket
/tmp/.standings, and read a line of {"output", "exit_code"} or {"error"} for each.
"""

import json
import os
import socket
import sys
import time

SOCKET = "/tmp/.standings"


def request_from(words: list[str]) -> dict[str, object]:
    tool, *rest = words or ["standings"]
    if tool == "give-up":
        return {"tool": "give_up", "args": {"reason": " ".join(rest)}}
    if tool.startswith("-") or not all("=" in word for word in rest):
        raise ValueError(__doc__.strip())
    args = dict(word.split("=", 1) for word in rest)
    return {"tool": tool, "args": {n: int(v) if v.isdecimal() else v for n, v in args.items()}}


def exchange(request: dict[str, object]) -> bytes:
    """Ask until a manager answers. The key makes it one call, however often it is sent."""
    line = json.dumps({**request, "key": os.urandom(12).hex()}).encode() + b"\n"
    while True:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(SOCKET)
            try:
                connection.sendall(line)
                answer = connection.makefile("rb").readline()
            except ConnectionError:
                answer = b""
        if answer.endswith(b"\n"):
            return answer
        time.sleep(0.2)


def main() -> int:
    try:
        answer = json.loads(exchange(request_from(sys.argv[1:])))
    except (ValueError, OSError) as error:
        answer = {"error": str(error)}
    if "error" in answer:
        print(answer["error"], file=sys.stderr)
        return 2
    print(answer["output"])
    return int(answer["exit_code"])


if __name__ == "__main__":
    sys.exit(main())
