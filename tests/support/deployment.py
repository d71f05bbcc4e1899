"""What the two deployments' tests share: their images, and the course that each must play."""

import json
import os
import ssl
import subprocess
from pathlib import Path

import docker

from bashpar.client import Client
from bashpar.content import shipped
from bashpar.formats.courses.pack import load_room, room_names
from bashpar.formats.courses.scripted import solve_course, solve_room
from tests.support.cluster import ROOT, output_of
from tests.support.images import debian_image, image_on_debian, sandbox_image
from tests.support.league import eventually

# Where downloads pass through a proxy, the build must trust what this machine trusts.
_TRUSTING = b"""ARG BASE
FROM $BASE
COPY machine.crt /usr/local/share/ca-certificates/
"""


def manager_image():
    certificates = Path(ssl.get_default_verify_paths().cafile).read_bytes()
    base = image_on_debian({"Dockerfile": _TRUSTING, "machine.crt": certificates})
    options = ["--quiet", "--force-rm", "--network", "host", "--build-arg", f"BASE={base}"]
    return output_of("docker", "build", *options, "-f", ROOT / "deploy/Dockerfile", ROOT).strip()


def stocked_engine(built):
    """Return the socket of the deployments' engine, with these images under these tags.

    It has no route out, so they are built on the other and copied, as the sandbox image is.
    """
    socket = os.environ["BASHPAR_TEST_ENGINE_SOCKET"]
    sandbox_tags = docker.from_env().images.get(sandbox_image()).tags
    command = ["docker", "save", *built.values(), *sandbox_tags, debian_image()]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as saving:
        output_of("docker", "--host", f"unix://{socket}", "load", stdin=saving.stdout)
    for tag, image in built.items():
        output_of("docker", "--host", f"unix://{socket}", "tag", image, tag)
    return socket


def invited(bashpar, url, name, role="entrant"):
    invite = bashpar("invite", name, "--role", role, "--tier", "member", "--json")
    with Client(url, patience_s=120) as visitor:
        token = visitor.post("/v1/join", {"code": json.loads(invite)["code"]}, dict)["token"]
    return Client(url, token, patience_s=120)


def play_and_audit(bashpar, url, restart_manager):
    """Host season 1 as its admin would, and play it ranked, with a restart after the first room.

    `bashpar` runs that command beside the manager and returns its output.
    """
    rooms = {name: load_room(shipped(), name) for name in room_names(shipped())}
    assert json.loads(bashpar("doctor", "--json"))["ok"]
    bashpar("season", "freeze", "season-1", "--seeds", "1")
    with invited(bashpar, url, "ada") as entrant:
        run = entrant.open_run("main", mode="ranked")
        solve_room(run, rooms[run.room.name])
        run.bash("echo remembered >/tmp/note")
        restart_manager()
        assert run.bash("cat /tmp/note").output == "remembered\n"
        solve_course(run, rooms.values())
        assert run.view().status == "cleared"

        def board():
            return entrant.get("/v1/seasons/season-1/boards/absolute", dict)

        # A run reaches the board only once the server's own audit has passed it.
        eventually(lambda: "ada" in json.dumps(board()), timeout_s=300)
    bashpar("audit", run.id)
