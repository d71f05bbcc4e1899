"""Metrics and backups."""

from fastapi import APIRouter

from bashpar.api.bodies import BoundedRoute

router = APIRouter(tags=["operations"], route_class=BoundedRoute)
