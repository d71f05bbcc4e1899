"""The admins' console. A change needs a fresh session, and a form that came from this site."""

import asyncio
import hmac
from hashlib import sha256
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel
from pydantic_core import to_json

from bashpar.actions.review import review_season
from bashpar.actions.rulings import list_amendments
from bashpar.api.callers import ServiceDep
from bashpar.errors import (
    BashparError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    UnauthorizedError,
)
from bashpar.rules.access import Viewer, require_power
from bashpar.web.changes import CHANGES, Change, Typed
from bashpar.web.pages.paging import PAGE_ROWS, PageNumber
from bashpar.web.sessions import CHANGE_SECONDS, Session
from bashpar.web.templating import Page
from bashpar.web.visits import NO_PAGE, PageRoute, Visitor, VisitorDep, from_this_site

router = APIRouter(prefix="/admin", route_class=PageRoute, include_in_schema=False)


class _Submitted(BaseModel, extra="allow"):
    key: str = ""
    previewed: str = ""
    """The hash of the preview that the admin has seen and confirms."""


@router.get("/flags/{season}")
async def flags(
    season: str, visitor: VisitorDep, service: ServiceDep, page: PageNumber = 1
) -> Response:
    review = await review_season(service, visitor.visit.viewer, season)
    manifest = (await asyncio.to_thread(service.seasons.get, season)).manifest
    shown, count = review.flags[(page - 1) * PAGE_ROWS :][:PAGE_ROWS], len(review.flags)
    values = {"flags": shown, "count": count, "page": page, "pages": -(-count // PAGE_ROWS)}
    return await visitor.ready(Page("flags.html", season=manifest, runs=review.runs, **values))


@router.get("/amendments/{season}")
async def amendments(season: str, visitor: VisitorDep, service: ServiceDep) -> Response:
    found = await list_amendments(service, visitor.visit.viewer, season)
    manifest = (await asyncio.to_thread(service.seasons.get, season)).manifest
    return await visitor.ready(Page("amendments.html", season=manifest, amendments=found))


@router.get("/{name}")
async def form(name: str, request: Request, visitor: VisitorDep, service: ServiceDep) -> Response:
    """The query fills the form in. Nothing changes until it is sent."""
    (_, session), change = _admin(visitor), _change(name)
    typed = {"season": await asyncio.to_thread(service.seasons.current) or ""}
    return await _form(visitor, session, name, _typed(change, typed | dict(request.query_params)))


@router.post("/{name}", dependencies=[Depends(from_this_site)])
async def submit(
    name: str, sent: Annotated[_Submitted, Form()], visitor: VisitorDep, service: ServiceDep
) -> Response:
    (admin, session), change = _admin(visitor), _change(name)
    if not hmac.compare_digest(sent.key.encode(), session.form_key.encode()):
        raise ForbiddenError("this form isn't from your session; open it again")
    typed = _typed(change, sent.model_extra or {})
    try:
        for field in change.fields:
            if field.required and field.name not in typed:
                raise InvalidError(f"{field.label}: this is needed")
        if change.preview:
            preview = await change.preview(service, admin, typed)
            seen = sha256(to_json([name, typed, preview])).hexdigest()
            if sent.previewed != seen:
                shown = {"preview": preview, "previewed": seen, "outdated": bool(sent.previewed)}
                return await _form(visitor, session, name, typed, 200, **shown)
        done = await change.act(service, admin, typed)
    except BashparError as error:
        return await _form(visitor, session, name, typed, error.status, mistake=str(error))
    return visitor.show(done) if isinstance(done, Page) else RedirectResponse(done, 303)


def _change(name: str) -> Change:
    if name not in CHANGES:
        raise NotFoundError(NO_PAGE)
    return CHANGES[name]


def _admin(visitor: Visitor) -> tuple[Viewer, Session]:
    admin = require_power(visitor.visit.viewer, "administer")
    if visitor.session is None or not visitor.session.may_change:
        minutes = CHANGE_SECONDS // 60
        raise UnauthorizedError(f"changes need a sign-in from the last {minutes} minutes")
    return admin, visitor.session


def _typed(change: Change, sent: dict[str, Any]) -> Typed:
    texts = {field.name: sent.get(field.name) for field in change.fields}
    if any("\0" in text for text in texts.values() if isinstance(text, str)):
        raise InvalidError("a field can't hold a NUL character")
    stripped = {name: text.strip() for name, text in texts.items() if isinstance(text, str)}
    return {name: text for name, text in stripped.items() if text}


async def _form(
    visitor: Visitor, session: Session, name: str, typed: Typed, status: int = 200, **more: object
) -> Response:
    change = CHANGES[name]
    values = {"name": name, "title": change.title, "about": change.about, "fields": change.fields}
    state = {"typed": typed, "key": session.form_key, "has_preview": change.preview is not None}
    return await visitor.ready(Page("change.html", **values, **state, **more), status)
