"""A second Docker engine that a test may restart, with the sandbox image copied into it."""

import grp
import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import docker

from bashpar.sandbox import images
from tests.support.images import sandbox_image
from tests.support.league import eventually

_ROOT = [] if os.geteuid() == 0 else ["sudo"]


class Engine:
    def __init__(self, folder):
        self._folder, self.url = folder, f"unix://{folder}/socket"
        (folder / "daemon.json").write_text("{}")

    def start(self):
        folder = self._folder
        # In a network namespace of its own, it can't touch the machine's bridges or firewall.
        command = [*_ROOT, "unshare", "--net", "dockerd", f"--host={self.url}"]
        command += [f"--config-file={folder}/daemon.json", f"--pidfile={folder}/pid"]
        command += [f"--data-root={folder}/data", f"--exec-root={folder}/exec"]
        command += [f"--containerd-namespace={folder.name}", "--bridge=none", "--iptables=false"]
        command += [f"--group={grp.getgrgid(os.getegid()).gr_name}"]
        with (folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        return eventually(self._client)

    def stop(self):
        subprocess.run([*_ROOT, "kill", (self._folder / "pid").read_text()], check=True)
        self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    def _client(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(docker.errors.DockerException):
            return docker.DockerClient(self.url)


@contextmanager
def restartable_engine():
    folder = Path(tempfile.mkdtemp(prefix="bashpar-engine.", dir="/var/tmp"))
    engine, usual = Engine(folder), docker.from_env()
    client = engine.start()
    try:
        for tag in images.debian(usual, None), *usual.images.get(sandbox_image()).tags:
            client.images.load(usual.api.get_image(tag))
        yield engine
    finally:
        engine.stop()
        subprocess.run([*_ROOT, "umount", "--quiet", folder / "exec/netns/default"])
        subprocess.run([*_ROOT, "rm", "-rf", "--one-file-system", folder], check=True)
