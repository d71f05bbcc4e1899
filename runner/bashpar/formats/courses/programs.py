"""Runs the entrant's program on a suite's inputs, in a container that holds nothing else."""

import contextlib
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec

from bashpar.formats.courses.layout import Listed, to_nodes
from bashpar.judging.shares import Headroom
from bashpar.kit import Node
from bashpar.kit.packing import pack, split
from bashpar.sandbox.backend import SandboxWreckedError, Spec
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import SMALL_BYTES, CommandResult, RefusedError, Sandbox

_STDERR_BYTES = 4096
_OUTPUTS_BYTES = 48 << 20
_NOT_RUN = CommandResult(None, b"", 0), b""


class _ListedCase(msgspec.Struct):
    argv: list[str]
    nodes: list[Listed]


class _ListedJob(msgspec.Struct):
    nodes: list[Listed]
    cases: list[_ListedCase]
    timeout_s: float


@dataclass(frozen=True)
class Job:
    program: dict[str, Node]
    cases: list[tuple[list[str], dict[str, Node]]]
    """Each case's command line and input files."""
    timeout_s: float

    @classmethod
    def parse(cls, head: object, body: bytes) -> "Job":
        job = msgspec.convert(head, _ListedJob)
        listings = [job.nodes, *(case.nodes for case in job.cases)]
        contents = iter(split(body, [each.size for listing in listings for each in listing]))
        program = to_nodes(job.nodes, contents)
        cases = [(case.argv, to_nodes(case.nodes, contents)) for case in job.cases]
        return cls(program, cases, job.timeout_s)


async def run_program(
    sandboxes: Sandboxes, spec: Spec, headroom: Headroom, job: Job, *, spare: bool = True
) -> bytes:
    """Run the job in a new container, in the current entrant's turn."""
    async with headroom.container():
        with await sandboxes.take(spec, spare=spare, judging=True) as sandbox:
            return await run_cases(sandbox, job, headroom.enlarge)


async def run_cases(
    sandbox: Sandbox, job: Job, make_room: Callable[[], Awaitable[None]] | None = None
) -> bytes:
    """Return the packed outputs.

    A case is the last to run if it overruns, ruins its container or brings the outputs past
    their limit.
    """
    runs: list[tuple[CommandResult, bytes]] = []
    printed = 0
    with contextlib.suppress(RefusedError, SandboxWreckedError):
        await sandbox.lay(job.program)
        for argv, inputs in job.cases:
            runs.append(await _run_case(sandbox, argv, inputs, job.timeout_s))
            printed += len(runs[-1][0].output)
            if runs[-1][0].exit_code is None or printed > _OUTPUTS_BYTES:
                break
            if make_room and printed > SMALL_BYTES:
                await make_room()
    runs += [_NOT_RUN] * (len(job.cases) - len(runs))
    head = [
        {"exit_code": result.exit_code, "stdout": len(result.output), "stderr": len(stderr)}
        for result, stderr in runs
    ]
    return pack(head, [part for result, stderr in runs for part in (result.output, stderr)])


async def _run_case(
    sandbox: Sandbox, argv: list[str], inputs: dict[str, Node], timeout_s: float
) -> tuple[CommandResult, bytes]:
    await sandbox.lay(inputs)
    # A fixed hash seed keeps a Python program that walks a set reproducible.
    environment = "PYTHONHASHSEED=0 PYTHONUNBUFFERED="
    command = f"{environment} exec {shlex.join(argv)} </tmp/stdin 2>/tmp/stderr"
    result = await sandbox.bash(command, timeout_s=timeout_s)
    return result, (await sandbox.read_file("/tmp/stderr", cap=_STDERR_BYTES)).output
