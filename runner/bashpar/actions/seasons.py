"""Freezing, closing, exporting and retargeting seasons."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, SerializeAsAny

from bashpar.actions.action import Upload, action
from bashpar.actions.following import Report, following
from bashpar.errors import BashparError, ConflictError, InvalidError
from bashpar.formats.courses.retargeting import NextSeason, next_season
from bashpar.league import admin_log
from bashpar.league.boards import Boards
from bashpar.league.freezer import Freezer
from bashpar.league.seasons import Seasons
from bashpar.publishing.bundles import Export
from bashpar.publishing.records import Records
from bashpar.rules.access import Viewer
from bashpar.rules.signatures import fingerprint
from bashpar.sandbox.pool import Sandboxes
from bashpar.scheduling import booking
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import ATTACHMENTS, Digest, Draft
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database


@dataclass(frozen=True)
class SeasonView:
    name: str
    state: str
    """One of open, closing and closed."""
    waiting_for: str | None
    """What keeps a closing season from revealing its secret."""
    manifest: Manifest
    manifest_sha256: str
    signature: str
    fingerprint: str
    pins: dict[str, SerializeAsAny[BaseModel]]
    """By course. A sealed holdout's are left out."""
    secret: str | None
    holdout_secrets: dict[str, str]


def season_view(seasons: Seasons, name: str, viewer: Viewer | None) -> SeasonView:
    row, season, revealed = seasons.row(name), seasons.get(name), seasons.revealed(name)
    hidden = seasons.sealed_from(viewer, name)
    return SeasonView(
        name=name,
        state="closed" if row.closed_at else "closing" if row.closing_at else "open",
        waiting_for=seasons.waiting_for(row),
        manifest=season.manifest,
        manifest_sha256=season.manifest_sha256,
        signature=season.signature,
        fingerprint=fingerprint(season.manifest.public_key),
        pins={key: it.pins for key, it in season.courses.items() if it.pins and key not in hidden},
        secret=revealed.pop("", None),
        holdout_secrets=revealed,
    )


@action("administer")
async def freeze_season(
    database: Database,
    seasons: Seasons,
    freezer: Freezer,
    admin: Viewer,
    upload: Upload,
    seeds: Annotated[int, Field(ge=0, le=1000, description="To prove each room on.")] = 2,
    pack: Annotated[bool, Field(description="For `eval --pack`: it is listed nowhere.")] = False,
) -> AsyncIterator[bytes]:
    """Freeze the draft that `bashpar season freeze` sends.

    The reply is JSON Lines: `{progress}`, and at last `{frozen}` or `{code, detail}`.
    """
    try:
        draft = Draft.model_validate_json(upload)
    except ValueError as error:
        raise InvalidError(f"the body is not a season's draft: {str(error)[:500]}") from None

    async def freeze(report: Report) -> dict[str, str]:
        try:
            if pack:
                season = await freezer.freeze_pack(draft, report)
            else:
                season = await freezer.freeze(draft, seeds, report)
            frozen = {"season": season.manifest.name, "manifest_sha256": season.manifest_sha256}
            entry = admin.name, "open frozen season", json.dumps(frozen), "accepted"
            await asyncio.to_thread(admin_log.record, database, *entry)
            public = await asyncio.to_thread(seasons.public_holdout_rooms, season.manifest.name)
            for course, rooms in sorted(public.items()):
                if rooms:
                    warning = f"entrants can already read the sources of {', '.join(rooms)}"
                    report(f"warning: the holdout {course}: {warning}")
            return {"frozen": season.manifest.name}
        except BashparError as error:
            return {"code": error.code, "detail": str(error)}

    return following(freeze, lambda line: {"progress": line})


@dataclass(frozen=True)
class Attachments:
    digests: list[Digest]


@action("administer", only_reads=True)
def missing_attachments(blobs: Blobs, admin: Viewer, request: Attachments) -> Attachments:
    """Those of a draft's attachments that the server doesn't have yet."""
    return Attachments([it for it in request.digests if not blobs.has(it, ATTACHMENTS)])


@action("administer")
def add_attachment(blobs: Blobs, admin: Viewer, upload: Upload) -> str:
    """Store a piece of the files that a draft names, and return its hash."""
    return blobs.put(upload, owner=ATTACHMENTS)


@action("administer")
def close_season(database: Database, seasons: Seasons, admin: Viewer, season: str) -> SeasonView:
    """Stop new ranked runs, and reveal the secret once repeats, live and held runs are done."""
    seasons.close(season)
    booking.cancel_waiting(database, season)
    return season_view(seasons, season, admin)


@action("administer", only_reads=True)
def retarget_season(
    seasons: Seasons, boards: Boards, admin: Viewer, season: str, name: str | None = None
) -> NextSeason:
    """The file of the season that follows a closed one. Nothing changes until it is frozen."""
    return next_season(seasons, boards, season, name)


@action("oversee")
async def export_season(
    boards: Boards,
    sandboxes: Callable[[], Sandboxes],
    records: Records,
    viewer: Viewer,
    season: str,
    images: bool = True,
    sealed: bool = False,
) -> tuple[Iterator[bytes], str]:
    """Every ranked run's bundle, the pinned images, the boards, and a signed index of them all.

    With `sealed`, it holds the rooms and runs of sealed holdouts too, though not their secrets.
    """
    loop = asyncio.get_running_loop()
    export = await asyncio.to_thread(Export, records, boards, season, sealed)
    for pin in export.images if images else ():
        if not await sandboxes().backend.has_image(pin):
            raise ConflictError(f"this server lacks the image {pin}; export without images")

    def save_image(pin: str, path: Path) -> None:
        saving = sandboxes().backend.save_image(pin, path)
        asyncio.run_coroutine_threadsafe(saving, loop).result()

    return export.write(save_image if images else None), season
