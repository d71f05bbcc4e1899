"""Opens new seasons."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256

from bashpar.errors import ConflictError, InvalidError
from bashpar.judging.referees import Referees
from bashpar.league.image_keeper import ImageKeeper
from bashpar.league.seasons import Season, Seasons
from bashpar.rules.signatures import Signer
from bashpar.seasons.definition import find_season
from bashpar.seasons.freezing import freeze
from bashpar.seasons.pinning import Draft, Workshop, read_draft


class Freezer:
    def __init__(
        self,
        seasons: Seasons,
        signer: Signer,
        referees: Callable[[], Referees],
        workshop: Workshop,
        image_keeper: ImageKeeper,
    ) -> None:
        self._workshop, self._image_keeper = workshop, image_keeper
        self._seasons, self._signer, self._referees = seasons, signer, referees
        self._freezing_gym = asyncio.Lock()

    async def freeze(self, draft: Draft, seeds: int, report: Callable[[str], None]) -> Season:
        """Pin a season, prove its rooms on this many seeds, and open it."""
        seasons, name, key = self._seasons, draft.file().name, self._signer.public_key
        await asyncio.to_thread(seasons.require_new, name)
        frozen = await freeze(
            draft, seasons.formats, self._referees(), self._workshop, key, seeds, report
        )
        await asyncio.to_thread(seasons.add, frozen, self._signer)
        season = await asyncio.to_thread(seasons.get, name)
        await self._image_keeper.keep(season.images, lambda line: report(f"warning: {line}"))
        return season

    async def freeze_pack(self, draft: Draft, report: Callable[[str], None]) -> Season:
        """Open a folder's season. It is named by its pins, so the same content gives the same."""
        seasons, key = self._seasons, self._signer.public_key
        if draft.file().ranked:
            raise InvalidError("a folder's season offers only practice")
        frozen = await freeze(
            draft, seasons.formats, self._referees(), self._workshop, key, 0, report
        )
        pinned = frozen.manifest.model_dump_json(exclude={"frozen_at", "commitment"})
        name = f"pack-{sha256(json.dumps([pinned, draft.sources]).encode()).hexdigest()[:24]}"
        named = replace(frozen, manifest=frozen.manifest.model_copy(update={"name": name}))
        with contextlib.suppress(ConflictError):
            await asyncio.to_thread(seasons.add, named, self._signer)
        return await asyncio.to_thread(seasons.get, name)

    async def current_season(self) -> str:
        """Name the open season. A new installation gets the practice-only gym."""
        seasons = self._seasons
        if name := await asyncio.to_thread(seasons.current):
            return name
        async with self._freezing_gym:
            if not await asyncio.to_thread(seasons.current):
                draft = await asyncio.to_thread(read_draft, find_season("gym"), seasons.formats)
                await self.freeze(draft, 0, lambda _: None)
        return "gym"
