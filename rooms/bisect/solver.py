"""Runs each version of the report's command, newest first, until one gives the expected output.

It calls the command's module and not the tool, so no relapse, rename or bad build misleads it.
"""

import re
import subprocess
from typing import Any

_REPORT = re.compile(r"(BUG-\d+): `python3 \S+ (\S+) (\S+)` should print `(.*?)`")


def solve(brief: str, step: int) -> dict[str, Any]:
    report, command, argument, expected = _REPORT.findall(brief)[step]
    culprit = ""
    for commit, source in _versions(f"*/{command}.py"):
        module: dict[str, Any] = {}
        exec(source, module)
        if str(module["run"](argument)) == expected:
            break
        culprit = commit
    return {"report": report, "commit": culprit}


def git(*arguments: str, stdin: str = "") -> str:
    command = ["git", "-C", "repo", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def _versions(pattern: str) -> list[tuple[str, str]]:
    """Return each commit that wrote a matching file, newest first, with what it wrote."""
    log = git("log", "--raw", "--no-abbrev", "--no-renames", "--format=@%H", "main", "--", pattern)
    written = re.findall(r"@(\w{40})[^@]* (\w{40}) [AM]\t", log)
    names = "".join(f"{blob}\n" for _, blob in written)
    sources = git("cat-file", "--batch=====", stdin=names).split("====\n")[1:]
    return [(commit, source) for (commit, _), source in zip(written, sources, strict=True)]
