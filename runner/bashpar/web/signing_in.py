"""Signing in with a token. The cookie lets its holder look; the API never reads it."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from bashpar.api.callers import ServiceDep
from bashpar.errors import ForbiddenError, UnauthorizedError
from bashpar.web.templating import Page, Visit, render
from bashpar.web.visits import COOKIE, COOKIE_SECONDS, PageRoute, VisitorDep, cookie_cipher

router = APIRouter(route_class=PageRoute, include_in_schema=False)

_OWN_PATH = re.compile(r"/(?:[a-z][\w/.%?=&+~-]*)?", re.ASCII)


async def _from_this_site(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise ForbiddenError("this form came from another site; use the one on this site")


@router.get("/sign-in")
async def sign_in_form(visitor: VisitorDep, back: Annotated[str, Query()] = "/") -> Response:
    return _form(visitor.visit, back)


@router.post("/sign-in", dependencies=[Depends(_from_this_site)])
async def sign_in(
    request: Request,
    visitor: VisitorDep,
    service: ServiceDep,
    token: Annotated[str, Form()] = "",
    back: Annotated[str, Form()] = "/",
) -> Response:
    token = token.strip()
    try:
        await service.accounts.authenticate(token)
    except UnauthorizedError as error:
        return _form(visitor.visit, back, str(error))
    response = RedirectResponse(back if _OWN_PATH.fullmatch(back) else "/", 303)
    response.set_cookie(
        COOKIE,
        cookie_cipher(service.database).encrypt(token.encode()).decode(),
        max_age=COOKIE_SECONDS,
        httponly=True,
        samesite="lax",
        secure="https" in (request.url.scheme, request.headers.get("x-forwarded-proto")),
    )
    return response


@router.post("/sign-out", dependencies=[Depends(_from_this_site)])
async def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE, httponly=True)
    return response


def _form(visit: Visit, back: str, mistake: str = "") -> Response:
    page = Page("sign_in.html", {"back": back, "mistake": mistake})
    return HTMLResponse(render(page, visit), 401 if mistake else 200)
