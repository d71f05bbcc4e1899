"""Keeps the images of seasons and hosted agents through a prune of the engine."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sqlmodel import col, select

from bashpar.errors import BashparError
from bashpar.league.seasons import Season, Seasons
from bashpar.sandbox.pool import Sandboxes
from bashpar.store.database import Database
from bashpar.store.tables.agents import AgentRow

logger = logging.getLogger(__name__)

_NO_COPY = "a pinned image has no copy until the server next starts"


@dataclass
class ImageKeeper:
    """A folder's season needs no copies, since it is simply frozen again."""

    database: Database
    seasons: Seasons
    sandboxes: Callable[[], Sandboxes]
    enabled: bool

    async def keep(
        self, pins: Iterable[str | None], warn: Callable[[str], None] = logger.warning
    ) -> None:
        """Copy those that have no copy yet."""
        for pin in sorted(filter(None, pins)) if self.enabled else ():
            try:
                await self.sandboxes().backend.keep_image(pin)
            except BashparError as error:
                warn(f"{_NO_COPY}: {error}")

    async def catch_up(self) -> None:
        """What was restored, or stored by an earlier release, has no copies yet."""
        if self.enabled:
            try:
                seasons = await asyncio.to_thread(self.seasons.load_all)
                await self.keep(await asyncio.to_thread(pinned_images, self.database, seasons))
            except BashparError as error:
                logger.warning("%s: %s", _NO_COPY, error)


def pinned_images(database: Database, seasons: Iterable[Season]) -> set[str]:
    """Return the images of these seasons and of every hosted agent. It blocks."""
    of_agents = database.all(select(col(AgentRow.image)).distinct())
    return set(filter(None, of_agents)).union(*(season.images for season in seasons))
