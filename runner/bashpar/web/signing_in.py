"""Joining, and signing in and out. The API never reads the cookie."""

import asyncio
import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from bashpar.api.callers import ServiceDep, SignedIn, Token
from bashpar.api.routing import Routes
from bashpar.errors import NotFoundError, UnauthorizedError
from bashpar.service import Service
from bashpar.web import sessions
from bashpar.web.templating import Page, link
from bashpar.web.visits import COOKIE, PageRoute, Visitor, VisitorDep, from_this_site

router = APIRouter(route_class=PageRoute, include_in_schema=False)
api = Routes("accounts")

_OWN_PATH = re.compile(r"/(?:[a-z][\w/.%?=&+~-]*)?", re.ASCII)
_INVITE_CODE = re.compile("[0-9a-f]{32}")
_FROM_THIS_SITE = [Depends(from_this_site)]


@router.get("/sign-in")
async def sign_in_form(visitor: VisitorDep, back: str = "/") -> Response:
    return visitor.show(Page("sign_in.html", back=back, mistake=""))


@router.post("/sign-in", dependencies=_FROM_THIS_SITE)
async def sign_in(
    visitor: VisitorDep,
    service: ServiceDep,
    token: Annotated[str, Form()] = "",
    back: Annotated[str, Form()] = "/",
) -> Response:
    token = token.strip()
    if _INVITE_CODE.fullmatch(token):
        return RedirectResponse(link("join", token), 303)
    try:
        return await _signed_in(_back_to(back), visitor, service, token)
    except UnauthorizedError as error:
        return visitor.show(Page("sign_in.html", back=back, mistake=str(error)), 401)


@api.post("/me/site-link")
def make_site_link(viewer: SignedIn, token: Token, service: ServiceDep) -> dict[str, str]:
    """A path on this server that signs a browser in as you. It works once, for two minutes."""
    ticket = sessions.begin(service.database, viewer.name, token, link=True)
    return {"path": link("sign-in", ticket)}


@router.get("/sign-in/{ticket}", dependencies=_FROM_THIS_SITE)
async def sign_in_by_link(
    ticket: str, visitor: VisitorDep, service: ServiceDep, back: str = "/"
) -> Response:
    token = await asyncio.to_thread(sessions.redeem, service.database, ticket)
    return await _signed_in(_back_to(back), visitor, service, token)


@router.get("/sign-out")
async def sign_out_form(visitor: VisitorDep) -> Response:
    return visitor.show(Page("sign_out.html"))


@router.post("/sign-out", dependencies=_FROM_THIS_SITE)
async def sign_out(visitor: VisitorDep, service: ServiceDep) -> Response:
    if visitor.session:
        await asyncio.to_thread(sessions.end, service.database, visitor.session)
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE, httponly=True)
    return response


@router.get("/join/{code}")
async def invitation(code: str, visitor: VisitorDep) -> Response:
    """Looking doesn't use the code up, since mail and chat programs fetch the links they see."""
    if not _INVITE_CODE.fullmatch(code):
        raise NotFoundError("this is not a whole invite; check that all the link was copied")
    return visitor.show(Page("invitation.html", code=code))


@router.post("/join/{code}", dependencies=_FROM_THIS_SITE)
async def join(code: str, request: Request, visitor: VisitorDep, service: ServiceDep) -> Response:
    token, request.state.viewer = await asyncio.to_thread(service.accounts.join, code)
    values = {"token": token, "client_source": service.settings.client_source}
    page = Visitor(request).show(Page("joined.html", **values))
    return await _signed_in(page, visitor, service, token)


def _back_to(address: str) -> Response:
    # An address that holds a ticket or a code can't be used a second time.
    again = _OWN_PATH.fullmatch(address) and not address.startswith(("/sign-", "/join/"))
    return RedirectResponse(address if again else "/", 303)


async def _signed_in(
    response: Response, visitor: Visitor, service: Service, token: str
) -> Response:
    viewer = await service.accounts.authenticate(token)
    if visitor.session:
        await asyncio.to_thread(sessions.end, service.database, visitor.session)
    response.set_cookie(
        COOKIE,
        await asyncio.to_thread(sessions.begin, service.database, viewer.name, token),
        max_age=sessions.SESSION_SECONDS,
        httponly=True,
        samesite="lax",
        secure=visitor.visit.origin.startswith("https:"),
    )
    return response
