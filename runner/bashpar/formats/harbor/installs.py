"""The installs with which a test script begins. They are run once, and their result is pinned."""

import posixpath
import re
from collections.abc import Iterator

import msgspec

from bashpar.store.trees import Entry, Tree

_BARE_WORD = r"[\w-][\w=<>!~,.@+:\[\]-]*+(?=\s|$)"
_QUOTED_TEXT = r"\w[\w=<>!~,.\[\] -]*"
_WORDS = rf"""(?:[ \t]+(?:{_BARE_WORD}|"{_QUOTED_TEXT}"|'{_QUOTED_TEXT}'))*+"""
_QUIETLY = r"(?:[ \t]+(?:[12&]?>[ \t]*/dev/null|2>&1))*"
_INSTALL = re.compile(
    r"(?:DEBIAN_FRONTEND=\w+[ \t]+)?"
    rf"(?:(?:apt|apt-get|apk)(?:[ \t]+-\w+)*[ \t]+(?:update|install|add){_WORDS}"
    rf"|(?:pip3?|python[\d.]*[ \t]+-m[ \t]+pip)[ \t]+install{_WORDS}"
    r"|curl[ \t]+-\w+[ \t]+https://astral\.sh/uv/(?:[\d.]+/)?install\.sh[ \t]*\|[ \t]*(?:ba)?sh"
    rf"|rm[ \t]+-rf[ \t]+/var/lib/apt/lists/\*){_QUIETLY}"
)
_FROM_THE_ROOM = re.compile(r"\s-(?:[rec]|-requirement|-editable|-constraint)|\.(?:whl|deb|gz)")
_HARMLESS = re.compile(
    r"|#.*|set[ \t]+[-+][\w -]+|mkdir[ \t]+-p[ \t]+/logs/\w+"
    r"""|export[ \t]+\w+="?[\w$/:.{}-]*"?|(?:source|\.)[ \t]+"?[\w${}/~]+/\.local/bin/env"?"""
)
_LONGEST_LINE = 4000
_UV_FOLDERS = re.compile(r"/\.(?:cache|local/share)/uv(?:/|$)")
_UNPACKED_WHEEL = re.compile(r"/\.cache/uv/archive-v\d+/")
_CACHED_ENVIRONMENT = re.compile(
    r"(.*/\.cache/uv/(?:environments-v\d+|archive-v\d+/[^/]+(?=/pyvenv\.cfg$))).*"
)
_BYTECODE = re.compile(r"(?P<folder>.*)/__pycache__/(?P<name>(?P<module>[^/.]+)\.[^/]+\.pyc)")
_STOCKED_BYTES, _STOCKED_FILES = range(8 << 20, 256 << 20), 8
_LEFTOVERS = re.compile(r"^/(?:logs|tests|var/(?:log|cache/apt|lib/apt/lists))(?:/|$)|/\.cache/pip")
_SHARED_STATE = ("/etc", "/var", "/run", "/tmp")
_DISTRIBUTION = re.compile(r"(.*-packages/[^/-]+)-([^/]+)\.dist-info")


def split(script: str) -> tuple[str, str]:
    """Return the script up to its last leading install, and the script without those installs.

    Only what installs by name counts: a path or a requirements file could be the attempt's.
    """
    lines = re.split(r"(?<!\\)\n", script)
    rest, end = list(lines), 0
    for number, line in enumerate(lines):
        command = line.replace("\\\n", " ").strip()
        if len(command) > _LONGEST_LINE:
            break
        steps = [each.strip() for each in command.split("&&")]
        if all(_INSTALL.fullmatch(each) and not _FROM_THE_ROOM.search(each) for each in steps):
            rest[number], end = ":" + "\n" * line.count("\n"), number + 1
        elif not _HARMLESS.fullmatch(command):
            break
    return "\n".join(lines[:end]), "\n".join(rest)


def worth_keeping(installed: Tree, tested: Tree) -> Iterator[Entry]:
    """Yield what the installs left, and what uv had fetched once the tests had run too."""
    for entry in installed.entries():
        if not _LEFTOVERS.search(entry.path) and not _UV_FOLDERS.search(entry.path):
            yield entry
    entries = list(tested.entries())
    # Linking an environment again takes uv less time than restoring it would take.
    environments = {
        found[1] for each in entries if (found := _CACHED_ENVIRONMENT.fullmatch(each.path))
    }
    cached = [
        each
        for each in entries
        if _UV_FOLDERS.search(each.path) and not any(map(each.is_under, environments))
    ]
    yield from cached
    yield from _bytecode_for(cached, entries)


def _bytecode_for(cached: list[Entry], entries: list[Entry]) -> Iterator[Entry]:
    """Move what Python compiled in an environment to the wheels that uv linked it from.

    uv then links that too, which spares each grading most of the time that pytest takes.
    """
    inodes = {each.path: each.inode for each in entries if each.inode}
    originals = {each.inode: each.path for each in cached if _UNPACKED_WHEEL.search(each.path)}
    taken = {each.path for each in cached}
    for entry in entries:
        compiled = _BYTECODE.fullmatch(entry.path) if entry.kind == "file" else None
        if not compiled:
            continue
        if (inode := inodes.get(f"{compiled['folder']}/{compiled['module']}.py")) in originals:
            folder = f"{posixpath.dirname(originals[inode])}/__pycache__"
            moved = msgspec.structs.replace(entry, path=f"{folder}/{compiled['name']}")
            for each in Entry(folder, "dir", 0o755, entry.uid, entry.gid), moved:
                if each.path not in taken:
                    taken.add(each.path)
                    yield each


def worth_stocking(tools: Tree) -> dict[str, Entry]:
    """Return the largest of the tools' files, such as uv itself, by their hashes."""
    large = [each for each in tools.entries() if each.size in _STOCKED_BYTES]
    large.sort(key=lambda each: -each.size)
    return {each.digest: each for each in large[:_STOCKED_FILES] if each.digest}


def laid_over(attempt: Tree, tools: Tree) -> list[Entry] | None:
    """Return the tools' entries that go over the attempt's files.

    None if the attempt has another version of a Python package of theirs. Files of two versions
    can't be mixed, so the installs must then run after all.
    """
    entries = {each.path: each for each in tools.entries()}
    found = (_DISTRIBUTION.fullmatch(path) for path, each in entries.items() if each.kind == "dir")
    versions = {each[1].lower(): each[2] for each in found if each}
    for entry in attempt.entries():
        other = _DISTRIBUTION.fullmatch(entry.path) if entry.kind == "dir" else None
        if other and versions.get(other[1].lower(), other[2]) != other[2]:
            return None
        if entry.path in entries and (
            entry.kind == entries[entry.path].kind == "dir"
            or (entry.kind != "gone" and any(map(entry.is_under, _SHARED_STATE)))
        ):
            del entries[entry.path]
    return list(entries.values())
