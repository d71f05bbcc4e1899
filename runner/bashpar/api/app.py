"""The API as one app."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from bashpar.api import (
    accounts,
    agents,
    audit,
    evals,
    league,
    mcp,
    operations,
    rulings,
    runs,
    seasons,
    trajectories,
    worlds,
)
from bashpar.api.problems import Problem, report
from bashpar.api.run_router import RunRouter
from bashpar.errors import BashparError
from bashpar.fair_share import FairShare
from bashpar.service import open_service
from bashpar.settings import Settings


def create_app(settings: Settings, url: str, *, duties: bool) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with open_service(settings, url, duties=duties) as service:
            app.state.service, app.state.run_router = service, RunRouter(service)
            async with aclosing(app.state.run_router), mcp.lifespan(app):
                yield

    app = FastAPI(
        title="bashpar",
        version=version("bashpar"),
        lifespan=lifespan,
        # FastAPI's own pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": Problem}, "503": {"model": Problem}},
    )
    # Starlette runs the routes that block in 40 threads.
    app.state.threads = FairShare(24, each=4)
    for kind in BashparError, RequestValidationError, HTTPException, Exception:
        app.add_exception_handler(kind, report)
    areas = runs, mcp, accounts, seasons, league, audit, agents, worlds, trajectories, operations
    for area in *areas, evals, rulings:
        app.include_router(area.router)

    return app
