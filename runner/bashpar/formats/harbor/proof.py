"""Proving a task: its solution passes three times, and doing nothing fails.

The proof also picks how the task is graded: as strictly and as quickly as its solution allows.
"""

import asyncio
import contextlib
import re
import secrets
from dataclasses import dataclass
from typing import Literal

import msgspec

from bashpar.errors import InvalidError, TooLargeError
from bashpar.formats.harbor import building, installs
from bashpar.formats.harbor.engine import Engine, RoomFailedError
from bashpar.formats.harbor.grading import Grade
from bashpar.formats.harbor.pin import Guards, Pin
from bashpar.formats.harbor.task import Task
from bashpar.judging import snapshots
from bashpar.packages import Proxy, Recorder, Registries
from bashpar.packages.recording import Fetched
from bashpar.packages.registries import POLICY_FILE
from bashpar.sandbox.backend import FalseStartError, SandboxWreckedError
from bashpar.sandbox.sandbox import RefusedError
from bashpar.store.trees import Header, Tree, listing

PASSES = 3
_SHOWN_CHARACTERS = 1500
_UV_PYTHON = re.compile(
    r"(?P<folder>https://.*python-build-standalone/.*/)\d+/cpython-(?P<version>\d+\.\d+)"
)
_NO_GUARDS = Guards(**dict.fromkeys(Guards.model_fields, False))
_TASK_FAULTS = InvalidError, TooLargeError, FalseStartError, RefusedError, SandboxWreckedError

Status = Literal["proven", "unproven", "flaky", "free", "failing", "broken"]


@dataclass(frozen=True)
class Proof:
    status: Status
    """`unproven` has no solution, `flaky` passes only sometimes, and `free` passes untouched.
    The solution of a `failing` task never passes, and a `broken` task doesn't build or start.
    """
    detail: str
    """A sentence that names the task, and for a fault the end of the output that shows it."""
    pin: Pin | None = None
    """None if the task can't be played. Only a `proven` task may enter a holdout."""


async def prove(
    engine: Engine, task: Task, registries: Registries, files: Fetched | None = None
) -> Proof:
    """Proofs that share `files` download each once. Raise UnavailableError for a fault of ours."""
    scratch = f"proof-{secrets.token_hex(8)}"
    try:
        pin = await building.build(task, engine.backend, engine.blobs)
        with (
            engine.packages.record(registries, files=files) as solving,
            engine.packages.record(registries, files=files) as grading,
        ):
            return await _Prover(engine, task, solving, grading, scratch).prove(pin)
    except RoomFailedError as error:
        return Proof("broken", str(error))
    except _TASK_FAULTS as error:
        return Proof("broken", f"{task.name}: {str(error).removeprefix(f'{task.name}: ')}")
    finally:
        await asyncio.to_thread(engine.blobs.remove, scratch)


@dataclass
class _Prover:
    engine: Engine
    task: Task
    solving: Recorder
    grading: Recorder
    scratch: str
    """Owns the snapshots, which hold the answer and aren't kept."""
    solution_output: str = ""
    wavered: bool = False
    """The same snapshot, graded in the same way, has both failed and passed."""

    async def prove(self, pin: Pin) -> Proof:
        pin = _with(pin, tools=await self._prepare(pin))
        if "solve.sh" not in self.task.solution:
            return await self._without_solution(pin)
        solved = await self._attempt(pin, self.solving)
        chosen, grade = await self._choose(pin, solved)
        if not grade.passed:
            return await self._without_pass(pin, grade)
        pin, idle = await self._grade_untouched(await self._with_recordings(chosen))
        # From here on nothing is fetched, as in play.
        grades = []
        with await self.engine.packages.replay(pin.solution_packages) as replay:
            for number in range(PASSES):
                attempt = await self._attempt(pin, replay) if number else solved
                grades.append(await self.engine.grade(pin, attempt))
        # No test is required yet, so this is the reward alone.
        if idle.passed:
            return self._proof("free", "it passes when nothing is done", pin)
        if failed := [each for each in grades if not each.passed]:
            fault = f"its solution passed {PASSES - len(failed)} of {PASSES} times"
            return self._proof("flaky", f"{fault}; {self._explain(failed[0])}", pin)
        if self.wavered:
            return self._proof("flaky", "its tests failed its solution, and then passed it", pin)
        required = set.intersection(*(set(each.passed_tests) for each in grades))
        pin = _with(pin, proven=True, required_tests=tuple(sorted(required)))
        return self._proof(
            "proven", f"its solution passes {PASSES} times, and doing nothing fails", pin
        )

    async def _choose(self, strict: Pin, solved: Tree) -> tuple[Pin, Grade]:
        """Find what must carry over with nothing else in the way, then put back all that can be."""

        async def grade(pin: Pin) -> Grade:
            return await self.engine.grade(pin, solved, self.grading)

        has_daemons = (await asyncio.to_thread(solved.header)).daemons
        if (result := await grade(strict)).passed:
            return strict, result
        pin = _with(strict, tools=None, guards=_NO_GUARDS)
        result = await grade(pin)
        if not result.passed and pin.carry == "files" and has_daemons:
            result = await grade(pin := _with(pin, carry="daemons"))
        if not result.passed:
            return pin, result
        if (await grade(whole := _with(strict, carry=pin.carry))).passed:
            self.wavered |= whole == strict
            return whole, result
        if strict.tools and (await grade(prepared := _with(pin, tools=strict.tools))).passed:
            pin = prepared
        for name in Guards.model_fields:
            guarded = _guarded(pin, name)
            pin = guarded if (await grade(guarded)).passed else pin
        return pin, result

    async def _grade_untouched(self, pin: Pin) -> tuple[Pin, Grade]:
        """Record what the tests download when nothing is done, and then grade that offline."""
        untouched = await self._attempt(pin)
        # To pin their tools, the tests have run on untouched files already.
        if pin.tools:
            with await self.engine.packages.replay(pin.verifier_packages) as replay:
                grade = await self.engine.grade(pin, untouched, replay)
            if set(replay.refused) <= set(self.grading.refused):
                return pin, grade
        await self.engine.grade(pin, untouched, self.grading)
        pin = await self._with_recordings(pin)
        return pin, await self.engine.grade(pin, untouched)

    async def _without_pass(self, pin: Pin, grade: Grade) -> Proof:
        """Tell a solution that never passes from one that was unlucky the first time."""
        self._check_python()
        explanation = self._explain(grade)
        pin, again = await self._choose(pin, await self._attempt(pin, self.solving))
        if again.passed:
            fault = f"its solution failed, and then passed; {explanation}"
            return self._proof("flaky", fault, await self._with_recordings(pin))
        return self._proof("failing", f"its solution doesn't pass; {explanation}", None)

    async def _without_solution(self, pin: Pin) -> Proof:
        """Nothing shows what is safe to leave out, so all carries over.

        A guard is on if the tests give the same reward under it. That shows nothing for pytest's
        guards, which could fail an honest answer while doing nothing fails either way.
        """
        pin = _with(pin, guards=_NO_GUARDS)
        if pin.carry == "files":
            pin = _with(pin, carry="daemons")
        untouched = await self._attempt(pin)
        grade = await self.engine.grade(pin, untouched, self.grading)
        self._check_python()
        for name in ("private_logs", "own_bash") if grade.rewards else ():
            guarded = _guarded(pin, name)
            if (await self.engine.grade(guarded, untouched, self.grading)).rewards == grade.rewards:
                pin = guarded
        pin = await self._with_recordings(pin)
        if grade.passed:
            return self._proof("free", "it passes when nothing is done", pin)
        return self._proof("unproven", "it has no solution/solve.sh, and doing nothing fails", pin)

    async def _attempt(self, pin: Pin, solving: Proxy | None = None) -> Tree:
        """Snapshot a fresh room, in which the solution has run if it is given packages."""
        with await self.engine.open(pin, solving) as room:
            if solving:
                self.solution_output = (await self.engine.solve(self.task, room)).text
                solving.check()
            widest = _with(pin, carry="daemons") if pin.carry == "files" else pin
            return await self.engine.snapshot(widest, room, owner=self.scratch)

    async def _prepare(self, pin: Pin) -> str | None:
        """Run the test script's installs once, and return the snapshot of their result."""
        blobs, script = self.engine.blobs, self.task.tests.get("test.sh")
        text = script.content.decode(errors="replace") if script and pin.tests else ""
        if not installs.split(text)[0] and "uv" not in text.replace("uvx", "uv").split():
            return None
        async with self.engine.verifier(pin, self.grading) as (sandbox, verifier):
            await snapshots.track(sandbox)
            first, rest = installs.split(await verifier.lay_tests())
            if first and (await verifier.run(first)).exit_code != 0:
                return None
            installed = await snapshots.take(sandbox, blobs, owner=self.scratch)
            await verifier.run(rest)
            tested = await snapshots.take(sandbox, blobs, previous=installed, owner=self.scratch)
        return await asyncio.to_thread(self._keep, installed, tested)

    def _keep(self, installed: Tree, tested: Tree) -> str:
        # Each snapshot numbers its hard links by itself, so they become copies.
        kept = installs.worth_keeping(installed, tested)
        entries = [msgspec.structs.replace(each, inode=0) for each in kept]
        with contextlib.closing(self.engine.blobs.batch()) as batch:
            for entry in {each.digest: each for each in entries if each.digest}.values():
                batch.add(tested.content(entry))
            digest = batch.add(listing([Header(), *entries]))
            batch.commit()
        return digest

    async def _with_recordings(self, pin: Pin) -> Pin:
        solution, verifier = await self.solving.save(), await self.grading.save()
        return _with(pin, solution_packages=solution, verifier_packages=verifier)

    def _check_python(self) -> None:
        for url in self.solving.refused + self.grading.refused:
            if wanted := _UV_PYTHON.match(url):
                raise InvalidError(
                    f"uv needs Python {wanted['version']}, which the image lacks. Add it to the "
                    f"image, or set `pythons` to {wanted['folder']} under [registries] in "
                    f"{POLICY_FILE}"
                )

    def _explain(self, grade: Grade) -> str:
        parts = [grade.cause or f"the reward is {grade.rewards}"]
        if refused := self.solving.refused + self.grading.refused:
            parts.append(f"The package proxy refused {', '.join(refused[:3])}")
        for name, output in ("solution", self.solution_output), ("tests", grade.output):
            if output.strip():
                parts.append(f"The {name} printed:\n{output[-_SHOWN_CHARACTERS:].strip()}")
        return "\n".join(parts)

    def _proof(self, status: Status, detail: str, pin: Pin | None) -> Proof:
        return Proof(status, f"{self.task.name}: {detail}", pin)


def _with(pin: Pin, **changes: object) -> Pin:
    return pin.model_copy(update=changes)


def _guarded(pin: Pin, guard: str) -> Pin:
    return _with(pin, guards=pin.guards.model_copy(update={guard: True}))
