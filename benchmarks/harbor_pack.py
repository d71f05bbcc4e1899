"""Quick Harbor tasks that install their test tools as public ones do, and Harbor's time on them.

Both sides read the same folder. What Harbor needs besides is in its favour: the images are built,
they have curl and apt's lists already, and uv's install script is answered from the local disk.
"""

import asyncio
import json
import os
import platform
import random
import ssl
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import docker
import httpx2

from bashpar.formats.harbor.task import Task
from bashpar.packages import Packages
from bashpar.packages.registries import PUBLIC
from bashpar.sandbox import images
from bashpar.store.blobs import open_blobs
from tests.support.harbor import REWARD, files, write_task
from tests.support.images import image_on_debian

_UV = "https://astral.sh/uv/0.9.7"
_BASE = b"""ARG BASE
FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip curl ca-certificates
WORKDIR /app
"""
_INSTALLS = f"""apt-get update
apt-get install -y curl
curl -LsSf {_UV}/install.sh | sh
source $HOME/.local/bin/env
"""
_PYTEST = "pytest /tests/test_outputs.py -rA"
TESTS = {
    "venv": f"{_INSTALLS}uv venv .testing\nsource .testing/bin/activate\n"
    f"uv pip install pytest==8.4.1\nuv run {_PYTEST}",
    "uvx": f"{_INSTALLS}uvx --with pytest==8.4.1 --with pytest-json-ctrf==0.3.5 "
    f"{_PYTEST} --ctrf /logs/verifier/ctrf.json",
    "bare": "python3 -B -c 'from runpy import run_path\n"
    """run_path("/tests/test_outputs.py")["test_answer"]()'""",
}
"""As in Terminal-Bench 1, as in Terminal-Bench 2, and with nothing to install."""
_CHORES = {
    "largest": ("sort -n numbers | tail -1", max),
    "smallest": ("sort -n numbers | head -1", min),
    "total": ("awk '{ total += $1 } END { print total }' numbers", sum),
    "distinct": ("sort -u numbers | wc -l", lambda numbers: len(set(numbers))),
    "median": ("sort -n numbers | sed -n 501p", lambda numbers: sorted(numbers)[500]),
    "repeated": (
        "sort numbers | uniq -d | wc -l",
        lambda numbers: sum(count > 1 for count in Counter(numbers).values()),
    ),
}
TWELVE = [(chore, style) for chore in _CHORES for style in ("venv", "uvx")]
_CURL = """#!/bin/sh
echo 'mkdir -p ~/.local/bin; cp /opt/bench/uv* ~/.local/bin'
echo 'echo PATH=~/.local/bin:$PATH >~/.local/bin/env'
"""


def solution(chore):
    return f"{_CHORES[chore][0]} >answer"


def write_pack(folder, kinds):
    """Build an image for each chore and style of tests, and write the task that names it."""
    base = image_on_debian({"Dockerfile": _BASE})
    with closing(docker.from_env()) as client:
        for chore, style in kinds:
            name = f"{chore}-{style}"
            numbers = random.Random(name).choices(range(10_000), k=1001)
            context = {"numbers": "".join(f"{each}\n" for each in numbers).encode()}
            context["Dockerfile"] = b"ARG BASE\nFROM ${BASE}\nCOPY numbers .\n"
            image = client.images.get(images.build_on(client, base, context)).tags[0]
            expected = _CHORES[chore][1](numbers)
            tests = {
                "test.sh": f"#!/bin/bash\n{TESTS[style]}\n"
                f"[ $? = 0 ] && echo 1 >{REWARD} || echo 0 >{REWARD}\n",
                "test_outputs.py": "def test_answer():\n"
                f"    assert int(open('/app/answer').read()) == {expected}\n",
            }
            settings = f'[environment]\ndocker_image = "{image}"\n'
            solve = files({"solve.sh": f"#!/bin/bash\n{solution(chore)}\n"})
            task = Task(name, f"Write the {chore} to answer.", settings, {}, files(tests), solve)
            (write_task(folder / name, task) / "environment").mkdir(exist_ok=True)
    return folder


@dataclass(frozen=True)
class Job:
    """In seconds."""

    to_verdicts: float
    whole: float
    trials: list[float]
    """Each from its start to its verdict."""


class Harbor:
    def __init__(self, folder):
        self._folder, lent = folder, folder / "lent"
        lent.mkdir(parents=True, exist_ok=True)
        asyncio.run(_download_uv(lent))
        # The machine may reach its registries through a cache with a certificate of its own.
        authorities = ssl.create_default_context().get_ca_certs(binary_form=True)
        (lent / "authorities.pem").write_text("".join(map(ssl.DER_cert_to_PEM_cert, authorities)))
        (lent / "curl").write_text(_CURL)
        for program in "curl", "uv", "uvx":
            (lent / program).chmod(0o755)
        self._service = {
            # A private engine has no bridge, and Harbor is spared making a network.
            "network_mode": "host",
            "volumes": [f"{lent}:/opt/bench:ro", f"{lent}/curl:/usr/local/bin/curl:ro"],
            "environment": {"SSL_CERT_FILE": "/opt/bench/authorities.pem"},
        }

    def run(self, tasks, *, at_once=1, repeats=1, init=True):
        """Time `harbor run` with the oracle. Without `init`, a container takes 10 s to stop."""
        with tempfile.TemporaryDirectory(dir=self._folder) as jobs:
            compose = Path(jobs, "compose.json")
            compose.write_text(json.dumps({"services": {"main": self._service | {"init": init}}}))
            command = [Path(os.environ["BASHPAR_PEERS_PYTHON"]).with_name("harbor"), "run"]
            command += ["--path", tasks, "--agent", "oracle", "--jobs-dir", jobs, "--no-delete"]
            command += ["--n-concurrent", at_once, "--n-attempts", repeats, "--quiet", "--yes"]
            command += ["--extra-docker-compose", compose]
            offline = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
            began = time.time()
            done = subprocess.run(
                list(map(str, command)), env=os.environ | offline, stdout=subprocess.PIPE, text=True
            )
            whole = time.time() - began
            trials = [json.loads(path.read_bytes()) for path in Path(jobs).glob("*/*/result.json")]
        assert not done.returncode, done.stdout
        for trial in trials:
            assert trial["verifier_result"] == {"rewards": {"reward": 1}}, trial
        spans = sorted((_at(it["started_at"]), _at(it["verifier"]["finished_at"])) for it in trials)
        last = max(end for _, end in spans)
        return Job(last - began, whole, [end - start for start, end in spans])


def _at(text):
    return datetime.fromisoformat(text).timestamp()


async def _download_uv(folder):
    packages = Packages(open_blobs(folder, None))
    try:
        for program in "uv", "uvx":
            url = httpx2.URL(f"{_UV}/manylinux/{platform.machine()}/{program}")
            async with packages.live(PUBLIC).get(url, "*/*") as reply:
                (folder / program).write_bytes(await reply.read(sys.maxsize))
    finally:
        await packages.close()
