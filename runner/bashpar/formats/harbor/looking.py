"""Looking into a run of Harbor tasks: what its tests said, and its attempts' containers."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import cast

import msgspec

from bashpar.errors import InvalidError
from bashpar.formats.harbor import starting
from bashpar.formats.harbor.course import Graded, TaskRoom
from bashpar.formats.harbor.examiner import require_startable
from bashpar.formats.preserved import Contents, GradeView, Inspector, Preserved, Replayed
from bashpar.judging import snapshots
from bashpar.judging.referees import Referees
from bashpar.kit.snapshot import Node, Process, Snapshot, StoredFile
from bashpar.rules.entries import Judged
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import Sandbox
from bashpar.seasons.course import Course
from bashpar.store.blobs import Blobs
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.trees import Tree, unescaped


def grades_of(ledgers: LedgerReader, blobs: Blobs, course: Course, run: str) -> list[GradeView]:
    views, room, number = [], 0, 0
    for entry in ledgers.of_kind(run, "verdict"):
        judged, name, number = entry.data(Judged), course.rooms[room].name, number + 1
        if judged.outputs:
            it = msgspec.json.decode(blobs.get(judged.outputs, run), type=Graded).grade
            views.append(GradeView(name, number, it.passed, it.rewards, it.cause, it.output))
        else:
            passed = entry.header.meta["outcome"] == "cleared"
            views.append(GradeView(name, number, passed, {}, judged.output, ""))
        if views[-1].passed:
            room, number = room + 1, 0
    return views


class TaskInspector(Inspector):
    restores = "What carries over to grading"
    restarts_processes = True

    def contents(self, snapshot: str, outputs: str | None) -> Contents:
        blobs = self.documents.blobs
        tree = Tree(blobs, snapshot)
        nodes = {
            entry.path: StoredFile(entry.mode, entry.size, entry.digest, blobs.stream)
            if entry.digest
            else Node(entry.kind, entry.mode, unescaped(entry.target))
            for entry in tree.entries()
        }
        daemons = [Process(0, 0, "running", each.argv, False) for each in tree.header().daemons]
        marked = (each for each in tree.entries() if each.uid or each.gid or each.xattrs)
        lines = (f"{it.path} {it.uid}:{it.gid} {it.xattrs or ''}".rstrip() for it in marked)
        facts = {"owners and attributes": "\n".join(lines)}
        if outputs and self.documents.disclosure.seed is not None:
            it = msgspec.json.decode(blobs.get(outputs), type=Graded).grade
            facts |= {"reward": f"{it.rewards} {it.cause or ''}".rstrip(), "tests": it.output}
        return Contents(Snapshot(nodes, daemons, {}, []), tree, facts)

    @contextlib.asynccontextmanager
    async def restored(
        self, sandboxes: Sandboxes, preserved: Preserved, warn: Callable[[str], None]
    ) -> AsyncIterator[Sandbox]:
        """The room has no packages and no tests."""
        task = cast(TaskRoom, self.documents.course.rooms[preserved.room])
        tree = cast(Tree, preserved.tree)
        await require_startable(self.documents, sandboxes.backend, task.container)
        with await sandboxes.take(task.container.spec(task.agent_user)) as sandbox:
            await starting.make_logs(sandbox)
            if task.carry != "daemons":
                await starting.start_entrypoint(sandbox, task.container)
            await snapshots.restore(sandbox, tree)
            await starting.restart_daemons(sandbox, await asyncio.to_thread(tree.header))
            yield sandbox

    def replay(self, referees: Callable[[], Referees]) -> AsyncIterator[Replayed]:
        raise InvalidError("a Harbor task's calls can't be replayed, as its downloads aren't kept")
