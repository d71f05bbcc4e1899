"""Looking into a run of Harbor tasks: what its tests said, and its attempts' containers."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

import msgspec

from bashpar.audit.documents import Documents
from bashpar.formats.harbor import starting
from bashpar.formats.harbor.course import Graded, TaskCourse, TaskRoom
from bashpar.formats.harbor.examiner import require_startable
from bashpar.judging import snapshots
from bashpar.rules.entries import Judged
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import Sandbox
from bashpar.store.blobs import Blobs
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.trees import Tree


@dataclass(frozen=True)
class GradeView:
    room: str
    attempt: int
    passed: bool
    rewards: dict[str, float]
    cause: str | None
    """Why it failed, where the reward doesn't say."""
    output: str
    """The end of what the tests printed."""


def grades_of(ledgers: LedgerReader, blobs: Blobs, course: TaskCourse, run: str) -> list[GradeView]:
    """It blocks."""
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


@contextlib.asynccontextmanager
async def restored(
    documents: Documents, sandboxes: Sandboxes, task: TaskRoom, tree: Tree
) -> AsyncIterator[Sandbox]:
    """Yield a fresh room, without packages or tests, that holds what the attempt carried over."""
    await require_startable(documents, sandboxes.backend, task.container)
    with await sandboxes.take(task.container.spec(task.agent_user)) as sandbox:
        await starting.make_logs(sandbox)
        if task.carry != "daemons":
            await starting.start_entrypoint(sandbox, task.container)
        await snapshots.restore(sandbox, tree)
        await starting.restart_daemons(sandbox, await asyncio.to_thread(tree.header))
        yield sandbox
