"""Follows the order from host to host, with every log put on the true timeline."""

import gzip
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Line:
    at: datetime
    text: str

    def __getitem__(self, key: str) -> str:
        found = re.search(rf"\b{key}=(\S+)", self.text)
        return found[1] if found else ""


def solve(brief: str, step: int) -> dict[str, Any]:
    host, fault = trace(brief)
    return finding(host, fault, changes_in_force(host, fault)[-1])


def trace(brief: str) -> tuple[str, Line]:
    """Return the host and the line of the fault behind the brief's order."""
    order = re.findall(r"ORD-\d+", brief)[0]
    logs = {folder.name: host_log(folder) for folder in Path("logs").iterdir()}
    host, accept = next((h, line) for h in logs for line in logs[h] if order in line.text)
    while True:
        request = f"req={accept['req']} "
        *_, cause, _done = (line for line in logs[host] if request in line.text)
        if cause["setting"]:
            return host, cause
        arrival = f"accept from={host} port={cause['port']}"
        host = cause["to"]
        arrivals = [line for line in logs[host] if line.text.endswith(arrival)]
        accept = min(arrivals, key=lambda line: abs(line.at - cause.at))


def changes_in_force(host: str, fault: Line) -> list[str]:
    """Return the changes made to the fault's setting and not rolled back, oldest first."""
    earlier = [line for line in _read(Path("deploy/changes.log")) if line.at < fault.at]
    undone = {line["of"] for line in earlier}
    names = (
        line.text.split()[0]
        for line in earlier
        if " set " in line.text
        and line["setting"] == fault["setting"]
        and fnmatchcase(host, line["on"])
    )
    return [name for name in names if name not in undone]


def finding(host: str, fault: Line, change: str) -> dict[str, Any]:
    time = fault.at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"host": host, "request": fault["req"], "time": time, "change": change}


def host_log(folder: Path) -> list[Line]:
    """Return a host's lines, oldest first, at their true times."""
    heartbeats = {
        line.text: line.at for path in Path("deploy").glob("heartbeats.log") for line in _read(path)
    }
    ahead = stepped = timedelta()
    steady = []
    for path in sorted(folder.iterdir(), reverse=True):
        for line in _read(path):
            if found := re.search(r"stepped (\w+) (\d+)s", line.text):
                stepped += timedelta(seconds=int(found[2])) * (-1 if found[1] == "back" else 1)
            elif found := re.search(r"clock is (\d+)s (\w+)", line.text):
                ahead = timedelta(seconds=int(found[1])) * (-1 if found[2] == "behind" else 1)
            elif line.text in heartbeats:
                ahead = line.at - stepped - heartbeats[line.text]
            steady.append(Line(line.at - stepped, line.text))
    return [Line(line.at - ahead, line.text) for line in steady]


def _read(path: Path) -> list[Line]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    parts = (line.partition(" ") for line in data.decode().splitlines())
    return [Line(datetime.fromisoformat(stamp), text) for stamp, _, text in parts]
