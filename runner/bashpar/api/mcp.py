"""A run's tools over MCP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

from bashpar.api.bodies import BoundedRoute

router = APIRouter(tags=["mcp"], route_class=BoundedRoute)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
