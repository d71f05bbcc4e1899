"""Runs the report's command at every commit, which neither a relapse nor a bad build misleads."""

import contextlib
import importlib
import io
import re
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_REPORT = re.compile(r"(BUG-\d+): `python3 \S+ (\S+) (\S+)` should print `(.*?)`")


def solve(brief: str, step: int) -> dict[str, Any]:
    report, command, argument, expected = _REPORT.findall(brief)[step]
    culprit, was_right = "", False
    with tempfile.TemporaryDirectory() as folder:
        for commit in _check_out_each(Path(folder)):
            output = _run(Path(folder), command, argument)
            if was_right and output != expected:
                culprit = commit
            was_right = output == expected
    return {"report": report, "commit": culprit}


def git(*arguments: str, stdin: str = "") -> str:
    command = ["git", "-C", "repo", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def _check_out_each(folder: Path) -> Iterator[str]:
    """Bring the folder to each commit in turn, oldest first, with two calls of git in all."""
    log = git("log", "--reverse", "--raw", "--no-abbrev", "--no-renames", "--format=@%H", "main")
    names = "".join(f"{blob}\n" for blob in re.findall(r"(\w{40}) [AM]\t", log))
    blobs = iter(git("cat-file", "--batch=====", stdin=names).split("====\n")[1:])
    for entry in log.split("@")[1:]:
        for change, name in re.findall(r" ([AMD])\t(.+)", entry):
            path = folder / name
            if change == "D":
                path.unlink()
            else:
                path.parent.mkdir(exist_ok=True)
                path.write_text(next(blobs))
        yield entry[:40]


def _run(folder: Path, command: str, argument: str) -> str | None:
    """Run the tool in this process, since starting Python for each commit takes seconds in all."""
    script = re.findall(r"python3 (\S+)", (folder / "README.md").read_text())[0]
    loaded = set(sys.modules)
    sys.argv = [script, command, argument]
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            runpy.run_path(str(folder / script))
    except SyntaxError:
        return None
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - loaded:
            if (folder / name.partition(".")[0]).is_dir():
                del sys.modules[name]
    return output.getvalue().strip()
