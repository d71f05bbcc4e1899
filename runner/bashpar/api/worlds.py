"""The figures of world tasks, and characters on real servers."""

from fastapi import APIRouter

from bashpar.api.bodies import BoundedRoute

router = APIRouter(tags=["worlds"], route_class=BoundedRoute)
