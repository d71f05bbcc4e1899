"""Reads and writes the tar file of a saved image, which may come from anyone."""

import contextlib
import hashlib
import io
import json
import posixpath
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from bashpar.errors import InvalidError

Manifests = dict[str, str]
"""The texts of manifests and indexes, by their digests."""

_DOCUMENT_BYTES = 1 << 20
_MAX_MANIFESTS = 64
_MALFORMED = (tarfile.TarError, AttributeError, KeyError, RecursionError, TypeError, ValueError)
_CARRIED = "bashpar-manifests.json"
"""The manifests that the image had on engines before the one that saved it."""


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def config_digest(chunks: Iterable[bytes]) -> str:
    """Return the digest of the configuration, from an archive that our own engine is writing."""
    with tarfile.open(fileobj=_Reader(chunks), mode="r|") as tar:
        listing = next(each for each in tar if each.name == "manifest.json")
        name: str = json.load(tar.extractfile(listing))[0]["Config"]  # type: ignore[arg-type]
    return "sha256:" + posixpath.basename(name).removesuffix(".json")


@contextlib.contextmanager
def contents(path: Path) -> Iterator[tuple[IO[bytes], list[IO[bytes]]]]:
    """Open the configuration and the layers of an archive that has been vetted."""
    with tarfile.open(path, "r:") as tar:
        try:
            archive = _Archive(tar)
            (listing,) = archive.json("manifest.json")
            config, *layers = map(archive.open, [listing["Config"], *listing["Layers"]])
        except _MALFORMED:
            raise InvalidError(f"{path.name} is not an image that bashpar saved") from None
        yield config, layers


def write(path: Path, config: Path, layers: list[Path]) -> None:
    """Write an archive that a Docker engine loads. Each file is named after its digest."""
    listing = [{"Config": config.name, "RepoTags": None, "Layers": [it.name for it in layers]}]
    with tarfile.open(path, "w") as tar:
        _add(tar, "manifest.json", listing)
        for each in dict.fromkeys([config, *layers]):
            tar.add(each, each.name)


def carry(path: Path, manifests: Manifests) -> None:
    with tarfile.open(path, "a") as tar:
        _add(tar, _CARRIED, list(manifests.values()))


def _add(tar: tarfile.TarFile, name: str, document: object) -> None:
    content = json.dumps(document).encode()
    member = tarfile.TarInfo(name)
    member.size = len(content)
    tar.addfile(member, io.BytesIO(content))


def vet(path: Path) -> Manifests:
    """Return an archive's manifests. One with tags is refused: it could replace a trusted image."""
    try:
        with tarfile.open(path, "r:") as tar:
            archive = _Archive(tar)
            if not archive.has_tags():
                return archive.manifests()
    except _MALFORMED:
        raise InvalidError(f"{path.name} is not an image that bashpar saved") from None
    raise InvalidError(f"{path.name} carries tags, which an image that bashpar saved doesn't")


def leading_to(config: str, manifests: Manifests) -> Manifests:
    """Pick the manifests that name this configuration, and the indexes that name those."""
    found: Manifests = {}
    while more := {
        digest: text
        for digest, text in manifests.items()
        if digest not in found and not {config, *found}.isdisjoint(_named_by(text))
    }:
        found |= more
    return found


def _named_by(text: str) -> list[str]:
    manifest = json.loads(text)
    named = manifest["manifests"] if "manifests" in manifest else [manifest["config"]]
    return [str(each["digest"]) for each in named]


class _Archive:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        # Looked up as the engine would unpack them, so that "./index.json" doesn't slip by.
        self._members = {posixpath.normpath("/" + each.name).lstrip("/"): each for each in tar}
        self._indexed = self.json("index.json")["manifests"] if "index.json" in self else []

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def has_tags(self) -> bool:
        names = [key for each in self._indexed for key in each.get("annotations") or ()]
        return any(key.endswith(".name") for key in names) or any(
            key.casefold() == "repotags" and value
            for each in self.json("manifest.json")
            for key, value in each.items()
        )

    def manifests(self) -> Manifests:
        texts = list(self.json(_CARRIED)) if _CARRIED in self else []
        listed = list(self._indexed)
        while listed and len(texts) <= _MAX_MANIFESTS:
            # An index may list the manifests of other platforms, which aren't saved.
            if (name := "blobs/" + listed.pop()["digest"].replace(":", "/")) in self:
                texts.append(self._read(name).decode())
                listed += json.loads(texts[-1]).get("manifests", ())
        if len(texts) > _MAX_MANIFESTS or not all(map(_named_by, texts)):
            raise ValueError("too many manifests, or one that names nothing")
        return {digest_of(text.encode()): text for text in texts}

    def json(self, name: str) -> Any:
        return json.loads(self._read(name))

    def open(self, name: str) -> IO[bytes]:
        if not (file := self._tar.extractfile(self._members[name])):
            raise ValueError(f"{name} is not a file")
        return file

    def _read(self, name: str) -> bytes:
        return self.open(name).read(_DOCUMENT_BYTES)


class _Reader(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = iter(chunks), memoryview(b"")

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
