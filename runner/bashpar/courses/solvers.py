"""Runs a room's solvers as an entrant would: one bash command inside the room."""

import ast
import json
import shlex
from typing import Any

from bashpar.courses.pack import RoomSource, parse_python
from bashpar.courses.referees import RoomError

SOLVER_TIMEOUT_S = 120.0
_FOLDER = "/tmp/solver"
_DRIVER = """\
import importlib, json, os, sys
for path, text in {files!r}.items():
    os.makedirs(os.path.dirname({folder!r} + "/" + path), exist_ok=True)
    with open({folder!r} + "/" + path, "w") as file:
        file.write(text)
sys.path.insert(0, {folder!r})
args = getattr(importlib.import_module({module!r}), {function!r})({brief!r}, {step!r})
print("\\n" + json.dumps(args))
"""


def wrong_solvers(room: RoomSource) -> list[str]:
    path = f"rooms/{room.name}/wrong.py"
    tree = parse_python(room.solvers.get(path, ""), origin=path)
    functions = (node.name for node in tree.body if isinstance(node, ast.FunctionDef))
    return [name for name in functions if not name.startswith("_")]


def solver_command(room: RoomSource, brief: str, step: int, wrong: str | None = None) -> str:
    """Return the command that takes one step of the reference solver, or of a wrong one."""
    module = f"rooms.{room.name}.{'wrong' if wrong else 'solver'}"
    driver = _DRIVER.format(
        files=room.solvers,
        folder=_FOLDER,
        module=module,
        function=wrong or "solve",
        brief=brief,
        step=step,
    )
    # Through a pipe, so that the solver's text is in no process's command line.
    return f"printf %s {shlex.quote(driver)} | python3 -I -B -"


def solver_args(exit_code: int | None, output: str) -> dict[str, Any]:
    """Read the goal's arguments from the output of a solver's command."""
    if exit_code != 0:
        raise RoomError(f"the solver failed: {output[-1500:] or 'it ran out of time'}")
    try:
        args = json.loads(output.rstrip().rpartition("\n")[2])
    except ValueError:
        raise RoomError(
            "the solver must return its arguments, not exit or leave a process printing; "
            f"its output ends: {output[-300:]!r}"
        ) from None
    if not isinstance(args, dict):
        raise RoomError(f"the solver returned {args!r}, not the goal's arguments as a dict")
    return args
