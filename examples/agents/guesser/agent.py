"""A hosted agent with no model, for the room `incident_trace` at its default dials.

It never follows the order from host to host. It reports each fault in turn, nearest in time
first, and so pays a stroke for every wrong guess.
"""

import json
import os
import re
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from urllib.request import urlopen


def ask(route="", **body):
    data = json.dumps(body).encode() if body else None
    with urlopen(os.environ["BASHPAR_RUN_URL"] + route, data) as reply:
        return json.load(reply)


def bash(command):
    return ask("/calls", tool="bash", args={"command": command})["output"]


def read_log(files):
    """Return each line's true time and its text."""
    log, ahead = bash(f"zcat -f {files}"), timedelta()
    if clock := re.search(r"clock is (\d+)s (\w+)", log):
        ahead = timedelta(seconds=int(clock[1]) * (-1 if clock[2] == "behind" else 1))
    lines = (line.split(" ", 1) for line in log.splitlines())
    return [(datetime.fromisoformat(stamp) - ahead, text) for stamp, text in lines]


room = ask()["room"]
if not room["name"].startswith("incident_trace"):
    ask("/give-up", reason="The guesser knows only the room incident_trace.")
    raise SystemExit

order = re.search(r"ORD-\d+", room["brief"])[0]
hosts, changes = bash("ls logs").split(), read_log("deploy/changes.log")
lines = [(at, host, text) for host in hosts for at, text in read_log(f"logs/{host}/*")]
ordered_at = next(at for at, _, text in lines if order in text)
faults = [line for line in lines if " fault " in line[2]]

for at, host, text in sorted(faults, key=lambda fault: abs(fault[0] - ordered_at)):
    fault = dict(re.findall(r"(\w+)=(\S+)", text))
    sets = (re.match(r"(\S+) set on=(\S+) setting=(\S+)", c) for when, c in changes if when < at)
    *_, change = (s[1] for s in sets if s and fnmatchcase(host, s[2]) and s[3] == fault["setting"])
    guess = {"host": host, "request": fault["req"], "time": f"{at:%FT%TZ}", "change": change}
    if ask("/calls", tool="report_incident", args=guess)["status"] != "live":
        break
