"""Runs a room's solvers as an entrant would: one bash command inside the room."""

import ast
import json
import shlex
from collections.abc import Sequence
from typing import Any

from bashpar.formats.courses.ask_server import ASK_PATH
from bashpar.formats.courses.pack import RoomSource, parse_python
from bashpar.judging.referees import RoomError
from bashpar.rules.settings import DEFAULT_RULES
from bashpar.wire import CallReply, RoomView

NEAR_MISS = "near_miss"
SOLVER_TIMEOUT_S = 120.0
_FOLDER = "/tmp/solver"
# A baseline starts afresh at each attempt. Its nth question is paid for only the first time.
_REMEMBERING_ASK = f"""\
import atexit, functools, itertools, pathlib, runpy
memory, turns = pathlib.Path({_FOLDER!r}, "answers.json"), itertools.count()
answers = json.loads(memory.read_text()) if memory.exists() else {{}}
atexit.register(lambda: memory.write_text(json.dumps(answers)))
script = functools.cache(lambda: runpy.run_path({ASK_PATH!r}))
left = {{}}
def ask(instrument, /, **args):
    key = json.dumps([next(turns), instrument, args])
    if key not in answers:
        if instrument not in left:
            left[instrument] = script()["ask"](instrument, batch=[])["left"]
        if not left[instrument]:
            raise EOFError(instrument + " has no questions left")
        reply = script()["ask"](instrument, **args)
        answers[key], left[instrument] = reply["answer"], reply["left"]
    return answers[key]
"""


def wrong_solvers(room: RoomSource) -> list[str]:
    path = f"rooms/{room.name}/wrong.py"
    tree = parse_python(room.solvers.get(path, ""), origin=path)
    functions = (node.name for node in tree.body if isinstance(node, ast.FunctionDef))
    names = [name for name in functions if not name.startswith("_")]
    # Without a solver, the referee makes the near miss from the hidden answer.
    return names if room.has_solver else list(dict.fromkeys([NEAR_MISS, *names]))


def solver_command(room: RoomSource, brief: str, step: int, wrong: str | None = None) -> str:
    """Return the command that takes one step of the reference solver, or of a wrong one."""
    module = f"rooms.{room.name}.{'wrong' if wrong else 'solver'}"
    return _command(room, module, wrong or "solve", f"{brief!r}, {step!r}")


def baseline_command(room: RoomSource, brief: str, feedback: Sequence[str]) -> str:
    """Return the command that makes the baseline's next attempt, given each verdict so far."""
    module, arguments = f"rooms.{room.name}.baseline", f"{brief!r}, {list(feedback)!r}, ask"
    return _command(room, module, "attempt", arguments, _REMEMBERING_ASK)


def next_command(room: RoomSource, view: RoomView, verdicts: Sequence[CallReply]) -> str | None:
    """Return the command that works out the next attempt, or None when there is none to make.

    A room without a solver is played by its baseline, until that clears it or fails ten times.
    """
    if verdicts and (verdicts[-1].verdict == "cleared" or verdicts[-1].status != "live"):
        return None
    if room.has_solver:
        step = len(verdicts)
        return solver_command(room, view.brief, step) if step < (view.minimal or 1) else None
    if sum(each.verdict == "failed" for each in verdicts) >= DEFAULT_RULES.max_failures:
        return None
    return baseline_command(room, view.brief, [each.output for each in verdicts])


def _command(
    room: RoomSource, module: str, function: str, arguments: str, prelude: str = ""
) -> str:
    driver = f"""\
import importlib, json, os, sys
for path, text in {room.solvers!r}.items():
    os.makedirs(os.path.dirname({_FOLDER!r} + "/" + path), exist_ok=True)
    with open({_FOLDER!r} + "/" + path, "w") as file:
        file.write(text)
sys.path.insert(0, {_FOLDER!r})
{prelude}
args = getattr(importlib.import_module({module!r}), {function!r})({arguments})
print("\\n" + json.dumps(args))
"""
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
