"""Self-reported usage, and runs as ATIF trajectories."""

from fastapi import APIRouter

from bashpar.api.bodies import BoundedRoute

router = APIRouter(tags=["trajectories"], route_class=BoundedRoute)
