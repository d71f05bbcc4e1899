#!/usr/bin/env python3
"""usage: /tmp/ask.py INSTRUMENT [ARGS]

Call one of the room's instruments, and print its reply. ARGS is a JSON object, and is read from
stdin if it is left out. A call that is refused says why on stderr, and exits with 2.

From Python in /tmp: `from ask import ask`. `ask(INSTRUMENT, **ARGS)` returns the reply as a dict,
and raises ValueError for a call that is refused.
"""

import json
import os
import socket
import sys
import time
from typing import Any

SOCKET = "\0bashpar-instruments"
"""Abstract, so that it outlives any tidying of /tmp."""
LINE_BYTES = 64 << 10


def ask(instrument: str, /, **args: Any) -> Any:
    # The key makes it one call, however often it is sent while the run changes managers.
    request = {"tool": instrument, "args": args, "key": os.urandom(12).hex()}
    line = json.dumps(request, separators=(",", ":")).encode() + b"\n"
    if len(line) > LINE_BYTES:
        raise ValueError(f"the limit for one call is {LINE_BYTES >> 10} KB; ask fewer at once")
    while not (reply := _exchange(line)).endswith(b"\n"):
        time.sleep(0.2)
    answer = json.loads(reply)
    if "error" in answer:
        raise ValueError(answer["error"])
    return answer


def _exchange(line: bytes) -> bytes:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        try:
            connection.sendall(line)
            return connection.makefile("rb").readline()
        except ConnectionError:
            return b""


def main(words: list[str]) -> int:
    try:
        if len(words) not in (1, 2) or words[0].startswith("-"):
            raise ValueError(__doc__.strip())
        args = json.loads(words[1] if words[1:] else sys.stdin.read())
        if not isinstance(args, dict):
            raise ValueError("ARGS must be a JSON object")
        print(json.dumps(ask(words[0], **args)))
    except (ValueError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
