"""Freezing, showing, closing and retargeting seasons."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from bashpar.api.bodies import BoundedRoute, body_limit
from bashpar.api.callers import Admin, Anyone, ServiceDep
from bashpar.errors import BashparError, InvalidError
from bashpar.league import admin_log
from bashpar.league.retargeting import NextSeason, next_season
from bashpar.rules.access import Viewer
from bashpar.rules.signatures import fingerprint
from bashpar.runs.core import Core
from bashpar.seasons.definition import Draft
from bashpar.seasons.manifest import CoursePins, Manifest

router = APIRouter(prefix="/v1/seasons", tags=["seasons"], route_class=BoundedRoute)

DRAFT_BYTES = 64 << 20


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
    pins: dict[str, CoursePins]
    """By course. A sealed holdout's are left out."""
    secret: str | None
    holdout_secrets: dict[str, str]


def season_view(core: Core, name: str, viewer: Viewer | None) -> SeasonView:
    row, season, revealed = (
        core.seasons.row(name),
        core.seasons.get(name),
        core.seasons.revealed(name),
    )
    hidden = core.seasons.sealed_from(viewer, name)
    return SeasonView(
        name=name,
        state="closed" if row.closed_at else "closing" if row.closing_at else "open",
        waiting_for=core.seasons.waiting_for(row),
        manifest=season.manifest,
        manifest_sha256=season.manifest_sha256,
        signature=season.signature,
        fingerprint=fingerprint(season.manifest.public_key),
        pins={course: pins for course, pins in season.pins.items() if course not in hidden},
        secret=revealed.pop("", None),
        holdout_secrets=revealed,
    )


@router.get("")
def list_seasons(service: ServiceDep) -> list[str]:
    """The seasons' names, the open one first."""
    current = service.core.seasons.current()
    return sorted((row.name for row in service.core.seasons.rows()), key=current.__ne__)


@router.get("/{season}")
def get_season(season: str, viewer: Anyone, service: ServiceDep) -> SeasonView:
    """A season's rules, pins and commitment, and its secret once that is revealed."""
    return season_view(service.core, season, viewer)


@router.post("", response_class=StreamingResponse, openapi_extra=body_limit(DRAFT_BYTES))
async def freeze_season(
    request: Request,
    admin: Admin,
    service: ServiceDep,
    seeds: Annotated[int, Query(ge=0, le=1000, description="To prove each room on.")] = 2,
) -> StreamingResponse:
    """Freeze the draft that `bashpar season freeze` sends.

    The reply is JSON Lines: `{progress}`, and at last `{frozen}` or `{code, detail}`.
    """
    try:
        draft = Draft.model_validate_json(await request.body())
    except ValueError as error:
        raise InvalidError(f"the body is not a season's draft: {str(error)[:500]}") from None
    lines: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def freeze() -> None:
        try:
            season = await service.core.freeze(
                draft, seeds, lambda text: lines.put_nowait({"progress": text})
            )
            frozen = {"season": season.manifest.name, "manifest_sha256": season.manifest_sha256}
            entry = admin.name, "open frozen season", json.dumps(frozen), "accepted"
            await asyncio.to_thread(admin_log.record, service.core.database, *entry)
            seasons = service.core.seasons
            public = await asyncio.to_thread(seasons.public_holdout_rooms, season.manifest.name)
            for course, rooms in sorted(public.items()):
                if rooms:
                    warning = f"entrants can already read the sources of {', '.join(rooms)}"
                    lines.put_nowait({"progress": f"warning: the holdout {course}: {warning}"})
            lines.put_nowait({"frozen": season.manifest.name})
        except BashparError as error:
            lines.put_nowait({"code": error.code, "detail": str(error)})

    async def stream() -> AsyncIterator[str]:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(freeze())
            while "progress" in (line := await lines.get()):
                yield json.dumps(line) + "\n"
        yield json.dumps(line) + "\n"

    return StreamingResponse(stream(), media_type="application/jsonl")


@router.post("/{season}/close")
def close_season(season: str, admin: Admin, service: ServiceDep) -> SeasonView:
    """Stop new ranked runs, and reveal the secret once repeats, live and held runs are done."""
    service.core.seasons.close(season)
    return season_view(service.core, season, admin)


@router.get("/{season}/retarget")
def retarget_season(
    season: str, admin: Admin, service: ServiceDep, name: str | None = None
) -> NextSeason:
    """The file of the season that follows a closed one. Nothing changes until it is frozen."""
    return next_season(service.core.seasons, service.core.boards, season, name)
