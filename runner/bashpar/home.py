"""The data folder. Client commands need it without the cost of importing the settings."""

import fcntl
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path


def home_folder() -> Path:
    return Path(os.environ.get("BASHPAR_HOME") or "~/.local/share/bashpar").expanduser().absolute()


def write_private(path: Path, content: bytes) -> None:
    """Replace a file in one step, durably, and readable by its owner only."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_then_name(path.parent, [content], lambda: path.name)


def write_then_name(folder: Path, pieces: Iterable[bytes], name: Callable[[], str]) -> None:
    """Like `write_private`, but it asks for the file's name only once the content is on disk."""
    draft = folder / f".draft.{os.urandom(6).hex()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "linux":
                # The next write reuses these pages. In a virtual machine, new ones are slow to get.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        draft.replace(folder / name())
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    sync_path(folder)


def sync_path(path: Path) -> None:
    """Make a file's content, or a folder's list of names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def running_managers(home: Path) -> list[Path]:
    """List the files of the managers alive on this machine. Each holds a lock on its own."""
    alive = []
    for path in sorted(home.glob("managers/*.json")):
        try:
            with path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            alive.append(path)
        except FileNotFoundError:
            continue
    return alive
