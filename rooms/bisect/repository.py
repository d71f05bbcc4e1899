"""Writes a git repository whose bytes are the same everywhere, which git and zlib don't promise."""

import hashlib
import itertools
import struct
import zlib
from collections.abc import Mapping

_TYPE_CODES = {"commit": 1, "tree": 2, "blob": 3}
_CONFIG = "[core]\n\trepositoryformatversion = 0\n[advice]\n\tdetachedHead = false\n"


class Repository:
    """One branch, `main`, with no merges. Files are plain text of under 64 KB."""

    def __init__(self) -> None:
        self.commits: list[str] = []
        self._objects: dict[bytes, bytes] = {}
        self._blobs: dict[str, bytes] = {}
        self._checked_out: Mapping[str, str] = {}

    def commit(self, files: Mapping[str, str], message: str, author: str, time: int) -> str:
        """Record these files as the whole tree, and return the commit's hash."""
        signature = f"{author} <{author}@example.com> {time} +0000"
        lines = [f"tree {self._tree(files).hex()}"]
        lines += [f"parent {parent}" for parent in self.commits[-1:]]
        lines += [f"author {signature}", f"committer {signature}", "", message, ""]
        self.commits.append(self._store("commit", "\n".join(lines).encode()).hex())
        self._checked_out = files
        return self.commits[-1]

    def files(self) -> dict[str, str | bytes]:
        """Return a clean checkout of the last commit, with its .git folder."""
        header = b"PACK" + struct.pack(">II", 2, len(self._objects))
        pack = _with_checksum(header + b"".join(self._objects.values()))
        stem = f".git/objects/pack/pack-{pack[-20:].hex()}"
        return {
            **self._checked_out,
            ".git/HEAD": "ref: refs/heads/main\n",
            ".git/config": _CONFIG,
            ".git/index": self._staging_index(),
            ".git/refs/heads/main": self.commits[-1] + "\n",
            f"{stem}.pack": pack,
            f"{stem}.idx": self._pack_index(len(header), pack[-20:]),
        }

    def _tree(self, files: Mapping[str, str]) -> bytes:
        entries: dict[str, bytes] = {}
        folders: dict[str, dict[str, str]] = {}
        for path, text in files.items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = text
                continue
            if text not in self._blobs:
                self._blobs[text] = self._store("blob", text.encode())
            entries[name] = f"100644 {name}\0".encode() + self._blobs[text]
        for name, inside in folders.items():
            # Git sorts a folder as if its name ended in a slash.
            entries[name + "/"] = f"40000 {name}\0".encode() + self._tree(inside)
        return self._store("tree", b"".join(entries[name] for name in sorted(entries)))

    def _store(self, kind: str, body: bytes) -> bytes:
        size = len(body)
        name = hashlib.sha1(f"{kind} {size}\0".encode() + body).digest()
        header = [0x80 | _TYPE_CODES[kind] << 4 | size & 15, 0x80 | size >> 4 & 127, size >> 11]
        uncompressed_block = b"\x78\x01\x01" + struct.pack("<HH", size, size ^ 0xFFFF) + body
        checksum = struct.pack(">I", zlib.adler32(body))
        self._objects[name] = bytes(header) + uncompressed_block + checksum
        return name

    def _pack_index(self, first_offset: int, pack_checksum: bytes) -> bytes:
        starts = itertools.accumulate(map(len, self._objects.values()), initial=first_offset)
        offsets = dict(zip(self._objects, starts, strict=False))
        names = sorted(offsets)
        by_first_byte = [0] * 256
        for name in names:
            by_first_byte[name[0]] += 1
        parts = [
            b"\xfftOc" + struct.pack(">I256I", 2, *itertools.accumulate(by_first_byte)),
            *names,
            *(struct.pack(">I", zlib.crc32(self._objects[name])) for name in names),
            *(struct.pack(">I", offsets[name]) for name in names),
            pack_checksum,
        ]
        return _with_checksum(b"".join(parts))

    def _staging_index(self) -> bytes:
        index = b"DIRC" + struct.pack(">II", 2, len(self._checked_out))
        for path, text in sorted(self._checked_out.items()):
            # With no times or sizes on record, git compares the contents.
            entry = struct.pack(">24xI12x20sH", 0o100644, self._blobs[text], len(path))
            entry += path.encode()
            index += entry + bytes(8 - len(entry) % 8)
        return _with_checksum(index)


def _with_checksum(content: bytes) -> bytes:
    return content + hashlib.sha1(content).digest()
