"""What the manager calls in a referee's sandbox. Each function takes and returns packed bytes."""

import hashlib
import json
import traceback
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from bashpar.kit.dice import Dice
from bashpar.kit.inspection import findings
from bashpar.kit.instance import Executable, File, Instance, Program, Rows, file_bytes
from bashpar.kit.instruments import InvalidQuestionError, Question
from bashpar.kit.judging import Case, Earlier, Result, Submission, Verdict, failed
from bashpar.kit.packing import pack, split, unpack
from bashpar.kit.snapshot import Snapshot, UnreadableError, matching

GATE_FEEDBACK = (
    "The evidence gate is shut: you have not read the files that this answer depends on. "
    "The answer itself was not looked at."
)
_WORK_CHARACTERS = 48_000


def generate(packed: bytes) -> bytes:
    """Return all of the instance that enters the room, and nothing that doesn't."""
    instance = _instance(unpack(packed)[0])
    nodes, contents = _listing(instance.files)
    head = {
        "brief": instance.brief,
        "digest": instance.digest(),
        "minimal": instance.minimal,
        "setup": instance.setup,
        "probes": dict(instance.probes),
        "runs_program": instance.program is not None,
        "budgets": {name: vars(budget) for name, budget in instance.budgets.items()},
        "nodes": nodes,
    }
    return pack(head, contents)


def judge(packed: bytes) -> bytes:
    """Return a verdict, a crash, or the program and inputs whose outputs the verdict needs."""
    request, body = unpack(packed)
    instance = _instance(request)
    packed_snapshot, outputs = split(body, request["sizes"])
    work: dict[str, str] = {}
    try:
        snapshot = Snapshot.parse(packed_snapshot)
        work = _work(instance, snapshot)
        if not all(matching(snapshot.trail, group) for group in instance.evidence):
            verdict = failed(GATE_FEEDBACK)
        elif instance.program and not outputs:
            return _job(instance.program, snapshot, _suite(request, instance), work)
        else:
            verdict = _verdict(request, instance, snapshot, outputs)
    except UnreadableError as error:
        verdict = failed(str(error))
    except Exception:
        return pack({"crash": traceback.format_exc(limit=-3), "work": work})
    return pack({"outcome": verdict.outcome, "feedback": verdict.feedback, "work": work})


def hidden_answer(packed: bytes) -> bytes:
    """Return what `measure` needs, so that no question waits for the generator."""
    return pack({}, [json.dumps(_instance(unpack(packed)[0]).answer).encode()])


def measure(packed: bytes) -> bytes:
    """Answer every question of one call of an instrument, or refuse them all."""
    request, hidden = unpack(packed)
    referee, name = import_module(f"referees.{request['room']}"), request["instrument"]
    answers = []
    for number, args in enumerate(request["questions"], start=request["used"]):
        question = Question(name, args, Dice(request["seed"], "instrument", name, number))
        try:
            # Parsed afresh, so that no question's answer depends on the others in its batch.
            answers.append(referee.measure(json.loads(hidden), question))
        except InvalidQuestionError as error:
            return pack({"invalid": str(error), "position": len(answers)})
    return pack({"answers": [json.dumps(each, allow_nan=False) for each in answers]})


def plant(packed: bytes) -> bytes:
    """For `room check`: return the attempt that the referee's `planted` or `near_miss` makes."""
    request = unpack(packed)[0]
    make = getattr(import_module(f"referees.{request['room']}"), request["function"])
    attempt = make(_instance(request))
    nodes, contents = _listing(attempt.files)
    return pack({"args": dict(attempt.args), "nodes": nodes}, contents)


def inspect(packed: bytes) -> bytes:
    """For `room check`: compare the instance and its first two suites with the untouched room."""
    request, snapshot = unpack(packed)
    instance = _instance(request)
    suites = [_suite(request, instance, attempt) for attempt in (1, 2) if instance.program]
    return pack(findings(request["seed"], instance, suites, Snapshot.parse(snapshot)))


def _instance(request: Mapping[str, Any]) -> Instance:
    generator = import_module(f"rooms.{request['room']}.generator")
    instance: Instance = generator.generate(Dice(request["seed"], "instance"), request["dials"])
    return instance


def _suite(request: Mapping[str, Any], instance: Instance, attempt: int = 0) -> list[Case]:
    """Return the suite of this attempt, counted from 1; by default, of the one being judged."""
    dice = Dice(request["seed"], "suite", attempt or len(request["earlier"]) + 1)
    return list(import_module(f"referees.{request['room']}").suite(instance, dice))


def _verdict(
    request: Mapping[str, Any], instance: Instance, snapshot: Snapshot, outputs: bytes
) -> Verdict:
    submission = Submission(
        args=request["args"],
        snapshot=snapshot,
        earlier=[Earlier(**earlier) for earlier in request["earlier"]],
        results=_results(_suite(request, instance), outputs) if instance.program else (),
    )
    verdict: Verdict = import_module(f"referees.{request['room']}").judge(instance, submission)
    if verdict.outcome not in ("cleared", "accepted", "failed"):
        raise ValueError(f"{verdict.outcome!r} is not an outcome")
    return verdict


def _results(cases: list[Case], outputs: bytes) -> list[Result]:
    runs, body = unpack(outputs)
    parts = split(body, [run[stream] for run in runs for stream in ("stdout", "stderr")])
    texts = [part.decode(errors="replace") for part in parts]
    return [
        Result(case, run["exit_code"], stdout, stderr)
        for case, run, stdout, stderr in zip(cases, runs, texts[::2], texts[1::2], strict=True)
    ]


def _job(program: Program, snapshot: Snapshot, cases: list[Case], work: dict[str, str]) -> bytes:
    paths = snapshot.matching(program.files)
    if not paths:
        raise UnreadableError(f"There is no plain file at {', '.join(program.files)}.")
    contents = [snapshot.read(path) for path in paths]
    nodes = [_node(path, content, 0o755) for path, content in zip(paths, contents, strict=True)]
    listed = []
    for case in cases:
        case_nodes, case_contents = _listing({**case.files, "/tmp/stdin": case.stdin})
        listed.append({"argv": [*program.command, *case.args], "nodes": case_nodes})
        contents += case_contents
    job = {"nodes": nodes, "cases": listed, "timeout_s": program.timeout_s}
    return pack({"job": job, "work": work}, contents)


def _listing(files: Mapping[str, File]) -> tuple[list[dict[str, Any]], list[bytes]]:
    # Sorted, so that file times and inode numbers don't show the order of generation.
    paths = sorted(files)
    contents = [file_bytes(files[path]) for path in paths]
    modes = [0o755 if isinstance(files[path], Executable) else 0o644 for path in paths]
    return list(map(_node, paths, contents, modes)), contents


def _node(path: str, content: bytes, mode: int) -> dict[str, Any]:
    return {"path": path, "mode": mode, "size": len(content)}


def _work(instance: Instance, snapshot: Snapshot) -> dict[str, str]:
    """Describe the declared state, so that different work makes a different attempt."""
    patterns = [each for each in instance.work if isinstance(each, str)]
    patterns += instance.program.files if instance.program else ()
    work = {
        f"file:{path}": snapshot.read(path).decode(errors="backslashreplace")
        for path in snapshot.matching(patterns)
    }
    for index, rows in enumerate(each for each in instance.work if isinstance(each, Rows)):
        try:
            found = snapshot.rows(rows.database, rows.query)
        except UnreadableError:
            found = []
        work[f"rows:{index}"] = "\n".join("|".join(map(str, row)) for row in found)
    for name, probe in snapshot.probes.items():
        work[f"probe:{name}"] = f"{probe.exit_code} {probe.output}"
    return _bounded(work)


def _bounded(work: dict[str, str]) -> dict[str, str]:
    """Cut work that is too large to compare; a hash of the whole keeps it distinct."""
    text = "\n".join(f"{key}\n{value}" for key, value in sorted(work.items()))
    if len(text) <= _WORK_CHARACTERS:
        return work
    return {"work:": text[:_WORK_CHARACTERS] + hashlib.sha256(text.encode()).hexdigest()}
