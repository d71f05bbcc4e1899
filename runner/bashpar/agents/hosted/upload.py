"""An agent's folder as a zip: packing it, and reading one that anybody may have made."""

import contextlib
import hashlib
import io
import itertools
import json
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bashpar.errors import InvalidError, TooLargeError

MANIFEST_FILE = "agent.toml"
UPLOAD_BYTES = 32 << 20
"""Of the zip, and of its files together."""
MAX_FILES = 5000
_PATH_BYTES = 250
_FINDER_FILES = {".DS_Store", "Icon\r", "__MACOSX"}
_LEFT_OUT = {".git", ".venv", "venv", "node_modules", "__pycache__", ".env", *_FINDER_FILES}
_DIRECTORY_BYTES = 2 << 20
_UTF8_NAME_FLAG = 0x800
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644


def content_hash(files: dict[str, File]) -> str:
    """Only paths, bytes and the right to execute count: not times, owners or the zip's order."""
    listing = [
        (path, file.executable, hashlib.sha256(file.content).hexdigest())
        for path, file in sorted(files.items())
    ]
    return hash_of(listing)


def hash_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def pack(folder: Path) -> tuple[bytes, list[str]]:
    """Return the zip, and the paths that were left out of it. A zip is sent as it is."""
    if folder.is_file() and zipfile.is_zipfile(folder):
        _check_totals(0, folder.stat().st_size)
        return folder.read_bytes(), []
    if not (folder / MANIFEST_FILE).is_file():
        raise InvalidError(f"{folder} has no {MANIFEST_FILE}; see docs/hosted-agents.md")
    archive, size = io.BytesIO(), 0
    left_out: list[str] = []
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
        for count, path in enumerate(_walk(folder, folder, left_out), start=1):
            name = path.relative_to(folder).as_posix()
            _check_path(name)
            if not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
                raise InvalidError(f"{path} is not a plain file inside the folder; remove it")
            size += path.stat().st_size
            _check_totals(count, size)
            zipped.write(path, name)
    return archive.getvalue(), left_out


def unpack(archive: bytes) -> dict[str, File]:
    """Return the files by path. Nothing is written anywhere."""
    source = _ZipSource(archive)
    try:
        with zipfile.ZipFile(source) as zipped:
            source.opening = False
            members = [
                each
                for each in zipped.infolist()
                if not each.filename.endswith("/")
                and _FINDER_FILES.isdisjoint(each.filename.split("/"))
            ]
            _check_totals(len(members), sum(each.file_size for each in members))
            files = {_path_of(each): _read(zipped, each) for each in members}
    except InvalidError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError):
        raise InvalidError("the upload is not a zip that can be read") from None
    # Sort so that the contents of a folder come straight after the folder.
    neighbours = itertools.pairwise(sorted(f"{path}/" for path in files))
    if len(files) < len(members) or any(after.startswith(path) for path, after in neighbours):
        raise InvalidError("the zip holds two things under one path")
    if MANIFEST_FILE in files:
        return files
    # A zip of the folder itself holds everything under that folder's name.
    inside = {path.partition("/")[2]: file for path, file in files.items()}
    if len({path.partition("/")[0] for path in files}) == 1 and MANIFEST_FILE in inside:
        return inside
    raise InvalidError(f"the upload has no {MANIFEST_FILE} at its top, or in its only folder")


class _ZipSource(io.BytesIO):
    """zipfile parses its whole directory, from one read, before anything can be counted."""

    opening = True

    def read(self, size: int | None = -1, /) -> bytes:
        if self.opening and (size or 0) > _DIRECTORY_BYTES:
            raise TooLargeError(
                f"the limit for an agent is {MAX_FILES} files, "
                f"and for a zip's list of them {_DIRECTORY_BYTES >> 20} MB"
            )
        return super().read(size)


def _path_of(member: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write names in UTF-8 without the flag that says so."""
    if not member.flag_bits & _UTF8_NAME_FLAG:
        with contextlib.suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _walk(root: Path, folder: Path, left_out: list[str]) -> Iterator[Path]:
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if name in _LEFT_OUT or name.startswith(".env."):
            left_out.append(path.relative_to(root).as_posix())
        elif path.is_dir() and not path.is_symlink():
            yield from _walk(root, path, left_out)
        else:
            yield path


def _read(zipped: zipfile.ZipFile, member: zipfile.ZipInfo) -> File:
    path, mode = _path_of(member), member.external_attr >> 16
    _check_path(path)
    if stat.S_IFMT(mode) not in (0, stat.S_IFREG):
        raise InvalidError(f"{path!r} is not a plain file; links and devices can't be uploaded")
    # The other methods inflate without bound, whatever size is declared.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InvalidError(f"{path!r} must be stored or deflated")
    with zipped.open(member) as file:
        return File(file.read(member.file_size + 1), bool(mode & stat.S_IXUSR))


def _check_path(path: str) -> None:
    if {"", ".", ".."} & set(path.split("/")) or "\\" in path:
        raise InvalidError(f"the path {path[:100]!r} must be plain and stay inside the folder")
    if found := _NOT_TEXT.search(path):
        raise InvalidError(
            f"the path {path[:100]!r} holds {found[0]!r}, which isn't text; rename it"
        )
    if len(path.encode()) > _PATH_BYTES:
        raise InvalidError(f"the path {path[:100]!r} is past the limit of {_PATH_BYTES} bytes")


def _check_totals(count: int, size: int) -> None:
    if count > MAX_FILES:
        raise TooLargeError(f"the limit for an agent is {MAX_FILES} files")
    if size > UPLOAD_BYTES:
        raise TooLargeError(
            f"the limit for an agent's files is {UPLOAD_BYTES >> 20} MB; "
            "let its `build` install dependencies"
        )
