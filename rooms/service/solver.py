"""Works out from the runbook what production needs, saves it, clears the way and starts."""

import contextlib
import hashlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import Any


def solve(brief: str, step: int) -> dict[str, Any]:
    restore(needed_settings())
    return {}


def needed_settings() -> dict[str, str]:
    runbook = Path("docs/RUNBOOK.md").read_text()
    settings = dict(
        re.findall(r"- (\w+): (?:at least |exactly )?(\d+|r\d+|keys/k-\S+key)", runbook)
    )
    if zone := re.search(r"this host's zone, (\w+)", runbook):
        ports = [port for *place, port in _rows("ports") if place == ["priced", zone[1]]]
        releases = [
            name
            for name, status, checksum in _rows("releases")
            if status == "approved" and _sha256(Path("releases", name, "prices.csv")) == checksum
        ]
        keys = [name for _, name in _rows("keys") if ["revoke", name] not in _rows("keys")]
        settings |= {"port": ports[-1], "release": releases[-1], "key_file": f"keys/{keys[-1]}.key"}
    return settings | {"retire_after": "0", "maintenance": "off", "spool_dir": "var/spool"}


def restore(settings: dict[str, str]) -> None:
    for path in [*Path("etc/conf.d").glob("*"), Path("var/overrides"), Path("run/priced.pid")]:
        path.unlink(missing_ok=True)
    lines = [f"{name} = {value}\n" for name, value in settings.items()]
    Path("etc/priced.conf").write_text("".join(lines))
    Path(settings["key_file"]).chmod(0o600)
    _end_placeholder()
    subprocess.run(["bin/priced", "start"], check=True, capture_output=True)


def _end_placeholder() -> None:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if "\0bin/placeholder\0" in (process / "cmdline").read_text():
                os.kill(int(process.name), signal.SIGKILL)
                while process.exists():
                    time.sleep(0.005)


def _rows(name: str) -> list[list[str]]:
    return [line.split() for line in Path(f"docs/{name}.txt").read_text().splitlines()[1:]]


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
