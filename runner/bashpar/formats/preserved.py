"""Looking into the attempts that a run preserves."""

import difflib
import json
import shlex
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from bashpar.audit.documents import Documents
from bashpar.audit.report import NotMadeError
from bashpar.audit.transcript import Attempt
from bashpar.errors import InvalidError
from bashpar.judging import snapshots
from bashpar.judging.referees import Referees
from bashpar.kit.snapshot import Node, Snapshot, UnreadableError
from bashpar.sandbox.backend import Spec
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import Sandbox
from bashpar.store.trees import Tree

_MODEST = {"memory_mb": 4096, "processes": 4096, "files": 1_000_000}
# difflib takes quadratic time, or worse, on files that are made to defeat it.
_COMPARED_LINES = 5_000
_COMPARED_BYTES = 32 << 20


@dataclass(frozen=True)
class Contents:
    snapshot: Snapshot
    tree: Tree | None = None
    """If it is stored file by file."""
    facts: dict[str, str] = field(default_factory=dict)
    """What else is compared, by its name."""


@dataclass(frozen=True, kw_only=True)
class Preserved(Contents):
    label: str
    room: int
    attempt: Attempt


@dataclass(frozen=True)
class Replayed:
    seq: int
    """Of the call."""
    tool: str
    args: dict[str, object]
    recorded: str
    replayed: str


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


class Inspector:
    """What `bashpar rerun` can do with one run, whose documents are sound.

    As it stands, it serves a format that keeps what `Sandbox.snapshot` returns of the base image.
    """

    restores = "/work"
    restarts_processes = False

    def __init__(self, documents: Documents) -> None:
        self.documents = documents

    def contents(self, snapshot: str, outputs: str | None) -> Contents:
        """Read an attempt, given the hashes of its blobs. May raise UnreadableError."""
        return Contents(Snapshot.parse(self.documents.blobs.get(snapshot)))

    def spec(self, room: int) -> Spec:
        return Spec(self.documents.manifest.image, self.documents.manifest.limits)

    @asynccontextmanager
    async def restored(
        self, sandboxes: Sandboxes, preserved: Preserved, warn: Callable[[str], None]
    ) -> AsyncIterator[Sandbox]:
        """Yield a fresh container that holds what the attempt left."""
        spec = self.spec(preserved.room)
        if spec.image and not await sandboxes.backend.has_image(spec.image):
            warn("The pinned image isn't here, so the tools may differ.")
            spec = replace(spec, image=None)
        with await sandboxes.take(spec) as sandbox:
            if tree := preserved.tree:
                plain = (it for it in tree.entries() if it.kind in ("file", "dir", "link", "fifo"))
                await snapshots.restore(sandbox, tree, plain)
            else:
                await sandbox.lay(preserved.snapshot.nodes)
            yield sandbox

    def replay(self, referees: Callable[[], Referees]) -> AsyncIterator[Replayed]:
        """Make each call that was carried out again, in the order that they finished."""
        raise InvalidError("the calls of a run in this format can't be replayed")


def require_modest(documents: Documents) -> None:
    """A bundle sets its own containers' limits, so only a trusted signer may set them high."""
    for name, most in _MODEST.items():
        asked = getattr(documents.manifest.limits, name)
        if documents.trust.key is None and asked > most:
            raise NotMadeError(f"its containers ask for {name} = {asked}; that needs --key")


def find_attempt(inspector: Inspector, name: str | None) -> Preserved:
    """Find ROOM.ATTEMPT, where a room is a number or a name; by default, the run's last."""
    documents = inspector.documents
    attempts = {
        (index, number): attempt
        for index, visit in enumerate(documents.transcript.visits)
        for number, attempt in enumerate(visit.attempts, start=1)
    }
    if not attempts:
        raise InvalidError("this run has no attempts, and so no snapshots")
    names = documents.course.room_names
    # A room that the course holds twice goes only by its number.
    titles = [each if names.count(each) == 1 else index + 1 for index, each in enumerate(names)]
    places = {
        f"{room}.{number}": (index, number)
        for index, number in attempts
        for room in (titles[index], index + 1)
    }
    if name is not None and name not in places:
        last = dict(attempts.keys())
        known = ", ".join(
            f"{index + 1}.1" + (f" to {index + 1}.{most}" if most > 1 else "")
            for index, most in last.items()
        )
        raise InvalidError(f"there is no attempt {name!r}; this run has {known}")
    index, number = places[name] if name else max(attempts)
    attempt = attempts[index, number]
    label = f"{titles[index]}.{number}"
    if attempt.snapshot is None:
        raise InvalidError(f"{label} has no snapshot: the room's state could not be copied")
    try:
        contents = inspector.contents(attempt.snapshot, attempt.outputs)
    except UnreadableError:
        raise InvalidError(f"the snapshot of {label} is malformed") from None
    return Preserved(**vars(contents), label=label, room=index, attempt=attempt)


def compare(old: Preserved, new: Preserved) -> Iterator[str]:
    """Yield a unified diff of all that the referee saw of two attempts."""
    before, after = _texts(old), _texts(new)
    for name in before | after:
        yield from diff(
            before.get(name, ""), after.get(name, ""), f"{old.label} {name}", f"{new.label} {name}"
        )
    for path in sorted(old.snapshot.nodes.keys() | new.snapshot.nodes.keys()):
        was, now = old.snapshot.nodes.get(path), new.snapshot.nodes.get(path)
        if was != now:
            yield f"{path}: {_describe(was)} -> {_describe(now)}"
            left, right = _text(was), _text(now)
            if left is not None and right is not None:
                shown = path.removeprefix("/")
                yield from diff(left, right, f"{old.label}/{shown}", f"{new.label}/{shown}")


def diff(old: str, new: str, old_name: str, new_name: str) -> Iterator[str]:
    left, right = old.splitlines(), new.splitlines()
    if max(len(left), len(right)) <= _COMPARED_LINES:
        yield from difflib.unified_diff(left, right, old_name, new_name, lineterm="")
    elif old != new:
        yield f"{old_name} and {new_name} differ; past {_COMPARED_LINES} lines, no diff is made"


def processes(snapshot: Snapshot) -> list[str]:
    return sorted(f"{each.state} {shlex.join(map(str, each.argv))}" for each in snapshot.processes)


def _texts(preserved: Preserved) -> dict[str, str]:
    snapshot = preserved.snapshot
    probes = [f"{name}: {each.exit_code} {each.output}" for name, each in snapshot.probes.items()]
    return {
        "verdict": preserved.attempt.outcome,
        "arguments": json.dumps(
            preserved.attempt.args, indent=1, sort_keys=True, ensure_ascii=False
        ),
        "evidence read": "\n".join(sorted(snapshot.trail)),
        "processes": "\n".join(processes(snapshot)),
        "probes": "\n".join(probes),
        **preserved.facts,
    }


def _describe(node: Node | None) -> str:
    return f"{node.kind}, mode {node.mode:o}, {node.size} bytes" if node else "absent"


def _text(node: Node | None) -> str | None:
    """None for a binary or very large file."""
    if node and node.size > _COMPARED_BYTES:
        return None
    content = node.content if node else b""
    return None if b"\0" in content else content.decode(errors="backslashreplace")
