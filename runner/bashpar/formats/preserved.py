"""Looking into the attempts that a bundle preserves."""

import difflib
import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from bashpar.audit.documents import Documents
from bashpar.audit.transcript import Attempt
from bashpar.errors import InvalidError
from bashpar.formats.courses.states import preserved_state
from bashpar.formats.harbor.course import Graded, TaskCourse
from bashpar.kit.snapshot import Node, Process, Snapshot, StoredFile, UnreadableError
from bashpar.store.trees import Tree, unescaped

# difflib takes quadratic time, or worse, on files that are made to defeat it.
_COMPARED_LINES = 5_000
_COMPARED_BYTES = 32 << 20


@dataclass(frozen=True)
class Preserved:
    label: str
    room: int
    attempt: Attempt
    snapshot: Snapshot
    tree: Tree | None
    """If it is stored file by file."""
    facts: dict[str, str]
    """What else is compared, by its name."""


def find_attempt(documents: Documents, name: str | None) -> Preserved:
    """Find ROOM.ATTEMPT, where a room is a number or a name; by default, the run's last."""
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
    tree = Tree(documents.blobs, attempt.snapshot)
    if isinstance(documents.course, TaskCourse):
        return Preserved(
            label, index, attempt, _changes(tree), tree, _facts(documents, attempt, tree)
        )
    state = preserved_state(documents.blobs, attempt.snapshot, documents.course.file_by_file)
    try:
        snapshot = Snapshot.parse(state.packed, documents.blobs.stream)
    except UnreadableError:
        raise InvalidError(f"the snapshot of {label} is malformed") from None
    return Preserved(label, index, attempt, snapshot, tree if state.files else None, {})


def _changes(tree: Tree) -> Snapshot:
    nodes = {
        entry.path: StoredFile(entry.mode, entry.size, entry.digest, tree.source.stream)
        if entry.digest
        else Node(entry.kind, entry.mode, unescaped(entry.target))
        for entry in tree.entries()
    }
    daemons = [Process(0, 0, "running", each.argv, False) for each in tree.header().daemons]
    return Snapshot(nodes, daemons, {}, [])


def _facts(documents: Documents, attempt: Attempt, tree: Tree) -> dict[str, str]:
    marked = (each for each in tree.entries() if each.uid or each.gid or each.xattrs)
    lines = (f"{it.path} {it.uid}:{it.gid} {it.xattrs or ''}".rstrip() for it in marked)
    facts = {"owners and attributes": "\n".join(lines)}
    if attempt.outputs and documents.disclosure.seed is not None:
        grade = msgspec.json.decode(documents.blobs.get(attempt.outputs), type=Graded).grade
        facts |= {"reward": f"{grade.rewards} {grade.cause or ''}".rstrip(), "tests": grade.output}
    return facts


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
