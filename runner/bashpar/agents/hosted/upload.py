"""An agent's folder as a zip: packing it, and reading one that anybody may have made."""

import hashlib
import io
import json
import os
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
_LEFT_OUT = {".git", ".venv", "venv", "node_modules", "__pycache__", ".DS_Store", ".env"}
_CENTRAL_RECORD = b"PK\x01\x02"


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool


def content_hash(files: dict[str, File]) -> str:
    """Only paths, bytes and the right to execute count: not times, owners or the zip's order."""
    listing = [
        (path, file.executable, hashlib.sha256(file.content).hexdigest())
        for path, file in sorted(files.items())
    ]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def pack(folder: Path) -> tuple[bytes, list[str]]:
    """Return the zip, and the paths that were left out of it."""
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
    # zipfile reads its whole directory before anything can be counted.
    if archive.count(_CENTRAL_RECORD) > 10 * MAX_FILES:
        raise _too_many()
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
            members = [each for each in zipped.infolist() if not each.filename.endswith("/")]
            _check_totals(len(members), sum(each.file_size for each in members))
            files = {each.filename: _read(zipped, each) for each in members}
    except InvalidError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError):
        raise InvalidError("the upload is not a zip that can be read") from None
    folders = {str(parent) for path in files for parent in Path(path).parents}
    if len(files) < len(members) or folders & files.keys():
        raise InvalidError("the zip holds two things under one path")
    if MANIFEST_FILE not in files:
        raise InvalidError(f"the upload has no {MANIFEST_FILE} at its top")
    return files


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
    path, mode = member.filename, member.external_attr >> 16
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
    if not path.isprintable() or len(path.encode()) > _PATH_BYTES:
        raise InvalidError(f"the path {path[:100]!r} must be printable, within {_PATH_BYTES} bytes")


def _check_totals(count: int, size: int) -> None:
    if count > MAX_FILES:
        raise _too_many()
    if size > UPLOAD_BYTES:
        raise TooLargeError(
            f"the limit for an agent's files is {UPLOAD_BYTES >> 20} MB; "
            "let its `build` install dependencies"
        )


def _too_many() -> TooLargeError:
    return TooLargeError(f"the limit for an agent is {MAX_FILES} files")
