"""Times an agent's first build, and the submission of a one-line edit. It needs PyPI.

Run it from the repository's root: python -m benchmarks.agent_builds [EXAMPLE]...
"""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.race.alone import seconds_of
from tests.support.league import ServerProcess, bashpar
from tests.support.provider import MockProvider

EXAMPLES = Path(__file__).parents[1] / "examples/agents"
TARGET = 0.1


def timings(server, folder):
    entrant = server.entrant()
    login = {"url": entrant.url, "token": entrant.token}
    submit = partial(bashpar, "agent", "submit", folder, home=folder.parent / "client", **login)
    first = seconds_of(submit)
    with (folder / "agent.py").open("a") as code:
        code.write("print('done')\n")
    return first, seconds_of(submit), entrant.disk_usage().agent_bytes / 1e6


def main():
    missed = False
    with tempfile.TemporaryDirectory() as scratch, MockProvider() as provider:
        os.environ["BASHPAR_HOME"] = f"{scratch}/client"
        with ServerProcess(Path(scratch) / "home") as server:
            provider.configure(server.home, models=["gpt-5.5"])
            # So that no first build below includes the building of its image.
            timings(server, shutil.copytree(EXAMPLES / "python", Path(scratch) / "warm"))
            for name in sys.argv[1:] or ("python", "mini-swe-agent"):
                folder = shutil.copytree(EXAMPLES / name, Path(scratch) / name)
                first, edit, stored_mb = timings(server, folder)
                missed |= edit > TARGET * first
                print(f"{name:16} first {first:6.1f} s  edit {edit:5.2f} s", end="")
                print(f"  ratio {edit / first:.3f}  stored {stored_mb:.0f} MB", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
