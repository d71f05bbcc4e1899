"""How tasks get from an admin's folder to a server: a list in the draft, and the rest in pieces."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from pydantic import Field, TypeAdapter

from bashpar.errors import InvalidError, UnavailableError
from bashpar.files import Strict, require_known
from bashpar.formats.harbor.task import Task, name_of, read_task, task_folders
from bashpar.seasons.pinning import ATTACHMENT_BYTES, ATTACHMENTS, Digest
from bashpar.store.blobs import Blobs


class Listed(Strict):
    name: str
    folder: str
    """On the admin's machine."""
    pieces: list[Digest] = Field(default_factory=list, max_length=100)
    refusal: str | None = None


LISTING = TypeAdapter(list[Listed])


def find_tasks(packs: Sequence[Path], names: Sequence[str]) -> list[Path]:
    """Return the named tasks' folders, or all of them. Of two with one name, the first counts."""
    homes: dict[str, Path] = {}
    for pack in packs:
        if not (folders := task_folders(pack)):
            fix = "name a folder that holds NAME/task.toml and NAME/instruction.md"
            raise InvalidError(f"{pack} has no Harbor tasks; {fix}")
        for folder in folders:
            homes.setdefault(name_of(folder), folder)
    for name in names:
        require_known(name, homes, "no task named", InvalidError)
    return [homes[name] for name in names or homes]


def list_task(folder: Path) -> Listed:
    name, shown = name_of(folder), str(folder.absolute())
    try:
        return Listed(name=name, folder=shown, pieces=digests_of(read_task(folder)))
    except InvalidError as error:
        return Listed(name=name, folder=ascii(shown), refusal=str(error))


def pieces_of(task: Task) -> Iterator[bytes]:
    encoded = task.encode()
    for start in range(0, len(encoded), ATTACHMENT_BYTES):
        yield encoded[start : start + ATTACHMENT_BYTES]


def digests_of(task: Task) -> list[str]:
    return [sha256(piece).hexdigest() for piece in pieces_of(task)]


def receive(blobs: Blobs, listed: Listed) -> Task:
    """Put a task together from its pieces. It blocks."""
    try:
        task = Task.decode(b"".join(blobs.get(each, ATTACHMENTS) for each in listed.pieces))
    except UnavailableError as error:
        raise InvalidError(f"{listed.name}: its files haven't all arrived: {error}") from None
    if task.name != listed.name:
        raise InvalidError(f"{listed.name}: the files that arrived are those of {task.name}")
    return task
