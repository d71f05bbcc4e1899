"""What every page's route shares: who is looking, the headers, and refusals as pages."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Concatenate, ParamSpec

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse

from bashpar.api.callers import bearer_token, service_of
from bashpar.api.routing import BoundedRoute
from bashpar.errors import BashparError, ForbiddenError, NotFoundError, UnauthorizedError
from bashpar.web import sessions
from bashpar.web.queries import Queries
from bashpar.web.renderer import Renderer
from bashpar.web.templating import Page, Visit, render

P = ParamSpec("P")

COOKIE = "bashpar"
NO_PAGE = "there is no page at this address"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
    "Vary": "Cookie, Authorization",
}


async def from_this_site(request: Request) -> None:
    """Browsers name a request's source in one header or the other, and no page can forge them."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    own_origin = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not (site in ("same-origin", "none") if site else own_origin):
        raise ForbiddenError("this request came from another site; use the form on this one")


async def look_up_viewer(request: Request) -> None:
    """Whoever holds an old cookie, or a revoked token, looks as the public does."""
    service = await service_of(request)
    with suppress(UnauthorizedError):
        if cookie := request.cookies.get(COOKIE):
            request.state.session = await asyncio.to_thread(sessions.find, service.database, cookie)
            token = request.state.session.token
        else:
            token = bearer_token(request.headers.get("authorization"))
        request.state.viewer = await service.accounts.authenticate(token)


class Visitor:
    def __init__(self, request: Request) -> None:
        scope, viewer = request.scope, getattr(request.state, "viewer", None)
        address = b"?".join(filter(None, (scope["raw_path"], scope["query_string"])))
        secure = "https" in (scope["scheme"], request.headers.get("x-forwarded-proto"))
        origin = f"{'https' if secure else 'http'}://{request.headers.get('host', 'localhost')}"
        self.visit = Visit(viewer, address.decode("latin-1"), origin)
        self.session: sessions.Session | None = getattr(request.state, "session", None)
        self._renderer: Renderer = request.app.state.renderer

    def show(self, page: Page, status: int = 200) -> Response:
        """Make a small page here and now. It may hold a secret, so no browser keeps it."""
        return HTMLResponse(render(page, self.visit), status, {"Cache-Control": "no-store"})

    async def ready(self, page: Page, status: int = 200) -> Response:
        """Like `show`, for a page that may be large."""
        html = await self._renderer.html(partial(_as_it_is, page=page), self.visit)
        return HTMLResponse(html, status, {"Cache-Control": "no-store"})

    async def page(
        self, build: Callable[Concatenate[Queries, Visit, P], Page], *_: P.args, **values: P.kwargs
    ) -> Response:
        """Make a page that reads the database. Its values are passed by name."""
        work = partial(build, **values)
        return HTMLResponse(await self._renderer.html(work, self.visit))


def _as_it_is(queries: Queries, visit: Visit, *, page: Page) -> Page:
    return page


async def _visitor(request: Request) -> Visitor:
    return Visitor(request)


VisitorDep = Annotated[Visitor, Depends(_visitor)]


def error_page(request: Request, error: BashparError) -> Response:
    page = Page("error.html", status=error.status, message=str(error))
    response = HTMLResponse(render(page, Visitor(request).visit), error.status, _HEADERS)
    if retry_after_s := getattr(error, "retry_after_s", None):
        response.headers["Retry-After"] = str(retry_after_s)
    return response


class PageRoute(BoundedRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def as_page(request: Request) -> Response:
            try:
                await look_up_viewer(request)
                response = await handle(request)
            except RequestValidationError:
                return error_page(request, NotFoundError(NO_PAGE))
            except BashparError as error:
                return error_page(request, error)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return as_page
