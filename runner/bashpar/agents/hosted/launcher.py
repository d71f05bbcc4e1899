"""Runs inside an agent's container: starts its command, and posts its output to the manager.

The container goes the moment that the run ends, so output can't wait there to be fetched.
Only the standard library is at hand.
"""

import contextlib
import json
import os
import select
import subprocess
import sys
import time
from http.client import HTTPConnection, HTTPException

LOG_PATH = "/log"
CHUNK_BYTES = 1 << 16


def post(port: int, chunk: bytes) -> None:
    """Keep trying: the manager may be restarting."""
    while True:
        try:
            with contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("POST", LOG_PATH, chunk)
                connection.getresponse().read()
            return
        except (OSError, HTTPException):
            time.sleep(0.2)


def main() -> None:
    job = json.load(sys.stdin)
    path = os.pathsep.join([*job["bin"], os.environ["PATH"]])
    with open(os.memfd_create("prompt"), "w+b", buffering=0) as prompt:
        prompt.write(job["prompt"].encode())
        prompt.seek(0)
        output, output_end = os.pipe()
        agent = subprocess.Popen(
            job["argv"],
            cwd=job["folder"],
            env={**os.environ, **job["environment"], "PATH": path, "PWD": job["folder"]},
            stdin=prompt,
            stdout=output_end,
            stderr=output_end,
        )
    # The end of the output says nothing, as a child of the agent's may hold the pipe.
    while True:
        exit_code = agent.poll()
        if select.select([output], [], [], 0.05 if exit_code is None else 0)[0]:
            post(job["port"], os.read(output, CHUNK_BYTES))
        if exit_code is not None:
            sys.exit(exit_code if exit_code >= 0 else 128 - exit_code)


if __name__ == "__main__":
    main()
