"""Grading a snapshot in a fresh container, the only place where a task's tests ever are."""

import asyncio
import posixpath
import re
import secrets
from collections.abc import Collection, Iterator

import msgspec

from bashpar.formats.harbor import installs, rewards, starting
from bashpar.formats.harbor.pin import Pin
from bashpar.formats.harbor.rewards import NoRewardError
from bashpar.judging import snapshots
from bashpar.sandbox.backend import RUNTIME_FOLDER
from bashpar.sandbox.sandbox import CommandResult, RefusedError, Sandbox
from bashpar.store.trees import Entry, Source, Tree

SCRIPT = "/tests/test.sh"
OUTPUT_CHARACTERS = 64_000
_LOGS = "/logs/verifier"
_NEVER_CARRIED = ("/tests", "/solution", _LOGS)
_LOGS_DESCRIPTOR = 199
_REPORT = "bashpar-junit.xml"
_SHELL_SCRIPT = re.compile(r"#![ \t]*(?:\S*/env[ \t]+)?\S*\bbash((?:[ \t]+-[a-zA-Z]+)*)[ \t]*\n")


class Grade(msgspec.Struct, frozen=True):
    """The agent hears only `passed`. The rest is for admins."""

    passed: bool
    rewards: dict[str, float] = {}
    cause: str | None = None
    """Why it failed, where the reward doesn't say."""
    output: str = ""
    passed_tests: list[str] = []


class Verifier:
    """One use of a fresh sandbox. Methods may raise RefusedError and SandboxWreckedError."""

    def __init__(self, sandbox: Sandbox, pin: Pin, source: Source, stock: Collection[str]) -> None:
        self._sandbox, self._pin, self._source, self._stock = sandbox, pin, source, stock
        self._logs = f"/logs/.{secrets.token_hex(8)}" if pin.guards.private_logs else _LOGS

    async def grade(self, attempt: Tree) -> Grade:
        pin, sandbox = self._pin, self._sandbox
        await starting.make_logs(sandbox)
        if pin.carry != "daemons":
            await starting.start_entrypoint(sandbox, pin.verifier)
            await starting.await_health(sandbox, pin.verifier)
        await sandbox.freeze(True)
        await snapshots.restore(sandbox, attempt, self._carried(attempt))
        prepared = await self._lay_tools(attempt)
        await sandbox.freeze(False)
        if pin.carry == "daemons":
            await starting.restart_daemons(sandbox, await asyncio.to_thread(attempt.header))
        # A daemon that writes where the logs go would race with the clearing of that folder.
        await sandbox.freeze(True)
        script = await self.lay_tests()
        # A link to the expected output would be a copy of it.
        await snapshots.cut_links(sandbox, "/tests")
        await sandbox.freeze(False)
        result = await self.run(installs.split(script)[1] if prepared else script)
        await sandbox.reset()
        return await self._verdict(result)

    async def lay_tests(self) -> str:
        """Lay the tests and an empty folder for their logs, and return the test script."""
        if self._pin.tests:
            await snapshots.restore(self._sandbox, Tree(self._source, self._pin.tests))
        logs = [Entry("/logs", "dir", 0o755), Entry(_LOGS, "gone"), Entry(self._logs, "dir", 0o777)]
        if self._logs != _LOGS:
            logs.append(Entry(_LOGS, "link", target=f"/proc/self/fd/{_LOGS_DESCRIPTOR}"))
        await snapshots.arrange(self._sandbox, logs)
        found = await self._sandbox.read_file(SCRIPT)
        if found.exit_code != 0:
            raise RefusedError(found.text.strip())
        return found.output.decode(errors="surrogateescape")

    async def run(self, script: str) -> CommandResult:
        """Run this text as the test script."""
        pin, guards = self._pin, self._pin.guards
        content = script.encode(errors="surrogateescape")
        await snapshots.place(self._sandbox, SCRIPT, 0o755, content)
        command = f"exec {SCRIPT}"
        if guards.own_bash and (shebang := _SHELL_SCRIPT.match(script)):
            command = f"exec {RUNTIME_FOLDER}/bin/bash{shebang[1]} {SCRIPT}"
        options = []
        if guards.pytest_report:
            options.append(f"--junitxml={self._logs}/{_REPORT}")
        if guards.pytest_isolated:
            options.append("-c $config --rootdir=/tests --confcutdir=/tests")
        prelude = (
            f"exec {_LOGS_DESCRIPTOR}<{self._logs}; config=/dev/null; "
            "[[ -f /tests/pytest.ini ]] && config=/tests/pytest.ini; "
            f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS {" ".join(options)}"'
        )
        return await self._sandbox.run(
            f"{prelude}; {command}",
            user=pin.verifier_user or pin.verifier.user,
            env=pin.verifier_env,
            timeout_s=pin.verifier_timeout_s,
            own_bash=True,
        )

    def _carried(self, attempt: Tree) -> Iterator[Entry]:
        roots = [each.source for each in self._pin.artifacts]
        for entry in attempt.entries():
            if any(map(entry.is_under, _NEVER_CARRIED)):
                continue
            if self._pin.carry != "artifacts":
                yield entry
                continue
            # As in Harbor, artifacts are plain data: no owner, no special bits, no way out.
            root = next(filter(entry.is_under, roots), None)
            if root is None or entry.kind not in ("file", "dir", "link"):
                continue
            leads_to = posixpath.join(posixpath.dirname(entry.path), entry.target)
            if entry.target and not f"{posixpath.normpath(leads_to)}/".startswith(f"{root}/"):
                continue
            if entry.kind == "dir" and entry.path == root:
                yield Entry(root, "gone")
            mode = 0o777 if entry.kind == "dir" else entry.mode & 0o755 | 0o644
            yield msgspec.structs.replace(entry, mode=mode, uid=0, gid=0, xattrs=None)

    async def _lay_tools(self, attempt: Tree) -> bool:
        if not self._pin.tools:
            return False
        tools = Tree(self._source, self._pin.tools)
        entries = await asyncio.to_thread(installs.laid_over, attempt, tools)
        if entries is not None:
            await snapshots.restore(self._sandbox, tools, entries, self._stock)
        return entries is not None

    async def _verdict(self, result: CommandResult) -> Grade:
        output = result.text[-OUTPUT_CHARACTERS:]
        if result.exit_code is None:
            cause = f"the verifier didn't finish in {self._pin.verifier_timeout_s:g} s"
            return Grade(False, cause=cause, output=output)
        try:
            found = await self._rewards()
        except NoRewardError as error:
            return Grade(False, cause=str(error), output=output)
        report = await self._sandbox.read_file(f"{self._logs}/{_REPORT}")
        passed = await asyncio.to_thread(rewards.passed_tests, report.output)
        missing = [each for each in self._pin.required_tests if each not in passed]
        if rewards.is_full(found) and missing:
            cause = f"the reward is full, but pytest didn't report that {missing[0]} passed"
            return Grade(False, found, cause, output)
        return Grade(rewards.is_full(found), found, None, output, sorted(passed))

    async def _rewards(self) -> dict[str, float]:
        for name in "reward.json", "reward.txt":
            path = f"{self._logs}/{name}"
            found = await self._sandbox.read_file(path, cap=rewards.REWARD_BYTES + 1)
            if found.exit_code == 0:
                return rewards.parse_reward(name, found.output)
        raise NoRewardError(f"the verifier wrote neither reward.json nor reward.txt in {_LOGS}")
