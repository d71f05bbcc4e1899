"""Reading a folder of tasks into values that can be sent to a server and pinned by hash."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import dropwhile
from pathlib import Path

import msgspec

from bashpar.errors import InvalidError
from bashpar.files import parse_toml, read_text
from bashpar.formats.harbor.compose import read_service
from bashpar.formats.harbor.config import Config
from bashpar.kit import Node

MAX_TASK_BYTES = 256 << 20
MAX_TASK_FILES = 20_000
MAX_TEXT_BYTES = 256 << 10
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_CANARY = re.compile(r"<!--.*canary.*-->|#.*canary.*", re.IGNORECASE)
_LINE_CHARACTERS = 1000
_PARTS = ("environment", "tests", "solution")
_TOO_LARGE = f"a task may have {MAX_TASK_FILES} files and {MAX_TASK_BYTES >> 20} MB"

Files = dict[str, Node]


class Task(msgspec.Struct, frozen=True):
    """Every Task is one that can be tried: making or decoding another raises InvalidError."""

    name: str
    instruction: str
    toml: str
    environment: Files
    tests: Files
    solution: Files

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise InvalidError(
                f"{self.name[:100]!r}: name a task's folder with letters, digits, '.', '_' and '-'"
            )
        if max(len(self.instruction), len(self.toml)) > MAX_TEXT_BYTES:
            raise InvalidError(f"{self.name}: {_too_long('instruction.md or task.toml')}")
        if fault := self._fault(self.config):
            raise InvalidError(f"{self.name}: {fault}")

    @property
    def config(self) -> Config:
        return parse_toml(self.toml, Config, origin=f"{self.name}: task.toml")

    @property
    def brings_own_tests(self) -> bool:
        """The verifier has an image of its own, and /tests/test.sh is in it."""
        verifier = self.config.verifier
        named = verifier.environment and verifier.environment.docker_image
        return verifier.is_separate and bool(named or "Dockerfile" in self.tests)

    def digests(self) -> dict[str, str]:
        """Hash each part by itself, so that one can be published and another withheld."""
        parts = ("instruction", "toml", *_PARTS)
        return {part: sha256(_encode(getattr(self, part))).hexdigest() for part in parts}

    def encode(self) -> bytes:
        return _encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "Task":
        try:
            return msgspec.msgpack.decode(data, type=cls)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InvalidError(f"not a task that can be played: {error}") from None

    def _fault(self, config: Config) -> str | None:
        if needed := config.unsupported():
            return f"it needs {needed}, which bashpar doesn't offer"
        try:
            for files in self.environment, self.tests if config.verifier.is_separate else {}:
                read_service(files)
        except InvalidError as error:
            return str(error)
        if not self.instruction.strip():
            return "instruction.md is missing or empty"
        if "Dockerfile" not in self.environment and not config.environment.docker_image:
            return "it has neither environment/Dockerfile nor a docker_image in task.toml"
        if "test.sh" not in self.tests and not self.brings_own_tests:
            return "tests/test.sh is missing"
        nodes = [(part, path, n) for part in _PARTS for path, n in getattr(self, part).items()]
        if len(nodes) > MAX_TASK_FILES or sum(len(n.content) for _, _, n in nodes) > MAX_TASK_BYTES:
            return _TOO_LARGE
        for part, path, node in nodes:
            kinds = ("file", "dir", "link") if part == "environment" else ("file", "dir")
            is_plain = "\0" not in path and not {"", ".", ".."} & set(path.split("/"))
            if not is_plain or len(path) > 2000 or node.kind not in kinds or node.mode >> 9:
                return f"{part}/{path[:100]} is not a plain file or folder"
        return None


def _encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, order="deterministic")


def _too_long(name: str) -> str:
    return f"{name} is longer than the limit of {MAX_TEXT_BYTES >> 10} KB"


def task_folders(folder: Path) -> list[Path]:
    """List the tasks in a folder, or the folder itself if it is one. No tasks, no Harbor pack."""

    def is_task(path: Path) -> bool:
        # A world's task.toml comes with none of the others.
        marks = ("instruction.md", "environment", "steps", "tests/test.sh")
        found = sum(os.path.lexists(path / name) for name in marks)
        return found + os.path.lexists(path / "task.toml") > 1

    if is_task(folder):
        return [folder]
    return sorted(filter(is_task, folder.glob("[!.]*")))


def read_tasks(folders: Iterable[Path]) -> Iterator[tuple[str, Task | InvalidError]]:
    """Yield each task's name with the task, or with why it is refused."""
    for path in folders:
        try:
            yield name_of(path), read_task(path)
        except InvalidError as error:
            yield name_of(path), error


def read_task(folder: Path) -> Task:
    reader, name = _Reader(folder.resolve()), name_of(folder)
    try:
        toml = reader.text("task.toml")
        has_instruction = os.path.lexists(folder / "instruction.md")
        instruction = _without_canary(reader.text("instruction.md")) if has_instruction else ""
        parts = [reader.files(part) for part in _PARTS]
    except OSError as error:
        raise InvalidError(f"{name}: {error.filename}: {error.strerror}") from None
    except InvalidError as error:
        raise InvalidError(f"{name}: {error}") from None
    return Task(name, instruction, toml, *parts)


def name_of(folder: Path) -> str:
    return os.fsencode(os.path.basename(os.path.abspath(folder))).decode(errors="replace")


def _without_canary(text: str) -> str:
    lines = dropwhile(lambda it: _CANARY.fullmatch(it.strip()[:_LINE_CHARACTERS]), text.split("\n"))
    return "\n".join(dropwhile(lambda it: not it.strip(), lines))


class _Reader:
    """Reads nothing outside the task, since a link could name a secret of the admin's."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files = self._bytes = 0

    def text(self, name: str) -> str:
        if self._status(self._root / name).st_size > MAX_TEXT_BYTES:
            raise InvalidError(_too_long(name))
        return read_text(self._root / name)

    def files(self, part: str) -> Files:
        found: Files = {}
        top = self._root / part
        pending = [top] if os.path.lexists(top) else []
        while pending:
            self._status(folder := pending.pop())
            for path in sorted(folder.iterdir()):
                # A build gets links as they are, and tests and solutions what they lead to.
                node = self._node(path, keep_link=part == "environment")
                found[path.relative_to(top).as_posix()] = node
                pending += [path] if node.kind == "dir" else []
        return found

    def _node(self, path: Path, keep_link: bool) -> Node:
        self._files += 1
        target = os.readlink(path) if keep_link and path.is_symlink() else ""
        if re.search("[\ud800-\udfff]", f"{path.name}{target}"):
            raise InvalidError(f"{path.name!a} is not named in UTF-8")
        status = path.lstat() if target else self._status(path)
        self._bytes += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if self._files > MAX_TASK_FILES or self._bytes > MAX_TASK_BYTES:
            raise InvalidError(_TOO_LARGE)
        if target:
            return Node("link", 0o777, target.encode())
        if stat.S_ISDIR(status.st_mode):
            return Node("dir", 0o755, b"")
        # Only what git keeps of a mode counts, so every checkout has the same hash.
        return Node("file", 0o755 if status.st_mode & 0o100 else 0o644, path.read_bytes())

    def _status(self, path: Path) -> os.stat_result:
        shown = path.relative_to(self._root)
        if not Path(os.path.realpath(path)).is_relative_to(self._root):
            raise InvalidError(f"{shown} is a link that leads out of the task")
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
            raise InvalidError(f"{shown} is not a plain file or folder")
        return status


def under(folder: str, files: Mapping[str, Node]) -> Files:
    return {f"{folder}/{path}": node for path, node in files.items()}
