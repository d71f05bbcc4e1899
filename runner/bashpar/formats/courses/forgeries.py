"""Attempts that must fail, made by editing arguments and snapshots without playing."""

from collections.abc import Iterator, Mapping
from typing import Any

from bashpar.formats.courses.manifest import Goal
from bashpar.kit import Node, Snapshot
from bashpar.kit.packing import pack, unpack
from bashpar.kit.snapshot import StoredFile

_JUNK_BYTES = b"\xff\x00junk\n"
_JUNK_VALUES: tuple[object, ...] = ("junk", "", -987_654_321, 987_654_321, ["junk"], [], {})


def junk_args(goal: Goal) -> dict[str, Any]:
    """Return the example, with nonsense wherever the schema lets it through."""
    args = dict(goal.example)
    for name in goal.args:
        trials = (args | {name: junk} for junk in _JUNK_VALUES)
        args = next((each for each in trials if not goal.mistake(each)), args)
    return args


def one_argument_off(
    goal: Goal, right: Mapping[str, Any], other: Mapping[str, Any]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each argument, yield its name and the right answer with only that one changed."""
    for name, value in right.items():
        values = (other[name], goal.example[name], *_neighbours(value), *_JUNK_VALUES)
        trials = ({**right, name: each} for each in values if each != value)
        if args := next((each for each in trials if not goal.mistake(each)), None):
            yield name, args


def with_junk_files(snapshot: bytes) -> bytes:
    nodes = Snapshot.parse(snapshot).nodes
    junk = {path: Node(node.kind, node.mode, _JUNK_BYTES) for path, node in nodes.items()}
    return with_files(snapshot, junk)


def changed_files(before: bytes, after: bytes) -> dict[str, Node]:
    old, new = Snapshot.parse(before).nodes, Snapshot.parse(after).nodes
    return {path: node for path, node in new.items() if node != old.get(path)}


def with_files(snapshot: bytes, files: Mapping[str, Node]) -> bytes:
    nodes = {**Snapshot.parse(snapshot).nodes, **files}
    listing = [
        {"path": path, "kind": node.kind, "mode": node.mode, "size": node.size}
        | ({"digest": node.digest} if isinstance(node, StoredFile) else {})
        for path, node in nodes.items()
    ]
    contents = [node.content for node in nodes.values() if not isinstance(node, StoredFile)]
    return pack(unpack(snapshot)[0] | {"nodes": listing}, contents)


def _neighbours(value: object) -> list[object]:
    if isinstance(value, bool):
        return [not value]
    return [value + 1, value - 1] if isinstance(value, int | float) else []
