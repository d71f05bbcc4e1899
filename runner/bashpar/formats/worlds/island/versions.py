"""The versions of the built-in world that seasons pinned, each run in a sandbox."""

import asyncio
import itertools
import json
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
from sqlalchemy.exc import OperationalError

from bashpar.formats.format import Resources
from bashpar.formats.worlds.island.saves import Catalogue, Save, Saves
from bashpar.formats.worlds.judge.reader import Subject, WorldDatabaseAwayError
from bashpar.formats.worlds.judge.sampler import Judge
from bashpar.home import running_managers
from bashpar.judging.code import Code
from bashpar.rules.samples import Sample
from bashpar.store.retry import retry_in_thread
from bashpar.wire import Tool


class Description(msgspec.Struct):
    how_to_play: str
    tools: list[Tool]
    catalogue: Catalogue

    def __post_init__(self) -> None:
        # msgspec sets no default of a dataclass that it decodes, and then encodes it without.
        self.tools = [replace(tool) for tool in self.tools]


class IslandJudge(Judge[tuple[Save, Subject]]):
    """Saves the characters that are due, and reads them back as it would a real server's."""

    def __init__(self, saves: Saves) -> None:
        super().__init__(self._save_and_read)
        self.saves = saves
        self.guids = itertools.count(1)
        self.departed: list[int] = []

    def _save_and_read(self, due: Mapping[int, tuple[Save, Subject]]) -> Mapping[int, Sample]:
        try:
            self.saves.write({guid: (save, at.play_seconds) for guid, (save, at) in due.items()})
            while self.departed:
                self.saves.remove(self.departed.pop())
        except OperationalError as error:
            raise WorldDatabaseAwayError(f"the built-in world can't save: {error.orig}") from None
        return self.saves.reader.sample({guid: subject for guid, (_, subject) in due.items()})


@dataclass(frozen=True)
class Island:
    """One version of the game. All its live runs share a sandbox and a judge."""

    code: Code
    description: Description
    judge: IslandJudge


class Islands:
    def __init__(self, resources: Resources) -> None:
        self._resources, self.referees = resources, resources.referees
        self._loaded: dict[tuple[str, str | None], Island] = {}
        self._loading = asyncio.Lock()

    async def get(self, sources_sha256: str, image: str | None) -> Island:
        async with self._loading:
            if (sources_sha256, image) not in self._loaded:
                self._loaded[sources_sha256, image] = await self._load(sources_sha256, image)
            return self._loaded[sources_sha256, image]

    def close(self) -> None:
        for island in self._loaded.values():
            island.judge.saves.close()
        if "_folder" in vars(self):
            shutil.rmtree(self._folder, ignore_errors=True)

    async def _load(self, sources_sha256: str, image: str | None) -> Island:
        sources = json.loads(await retry_in_thread(self._resources.blobs.get, sources_sha256))
        code = Code(sources, image)
        described, _ = await self.referees().call(code, "describe", None)
        description = msgspec.convert(described, Description, str_keys=True)
        saves = await asyncio.to_thread(self._new_saves, description.catalogue)
        return Island(code, description, IslandJudge(saves))

    def _new_saves(self, catalogue: Catalogue) -> Saves:
        # A load that was cancelled may have left a file, so no name is used twice.
        return Saves(self._folder / f"{secrets.token_hex(4)}.db", catalogue)

    @cached_property
    def _folder(self) -> Path:
        """This manager's. Making it removes those of managers that are gone."""
        home = self._resources.home
        folders = list(home.glob("islands/*"))
        running = {path.stem for path in running_managers(home)}
        for folder in folders:
            if folder.name not in running:
                shutil.rmtree(folder, ignore_errors=True)
        own = home / "islands" / self._resources.manager_id
        own.mkdir(parents=True, exist_ok=True)
        return own
