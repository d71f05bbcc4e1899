"""Adds the pages to the app."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from fastapi import FastAPI, Request, Response

from bashpar.api.problems import report
from bashpar.errors import NotFoundError
from bashpar.web import console, downloads, routes, signing_in
from bashpar.web.renderer import Renderer
from bashpar.web.visits import NO_PAGE, error_page, look_up_viewer


def add_site(app: FastAPI) -> None:
    api_lifespan = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with api_lifespan(app):
            app.state.renderer = Renderer(app.state.service.settings)
            async with aclosing(app.state.renderer):
                yield

    app.router.lifespan_context = lifespan
    for pages in routes, console, downloads, signing_in:
        app.include_router(pages.router)
    app.include_router(signing_in.api)
    for status in 404, 405:
        app.add_exception_handler(status, _no_such_address)


async def _no_such_address(request: Request, error: Exception) -> Response:
    """A browser gets a page, and a program the API's usual refusal."""
    if "text/html" not in request.headers.get("accept", ""):
        return await report(request, error)
    await look_up_viewer(request)
    return error_page(request, NotFoundError(NO_PAGE))
