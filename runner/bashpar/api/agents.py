"""Hosted agents and schedules."""

from fastapi import APIRouter

from bashpar.api.bodies import BoundedRoute

router = APIRouter(tags=["agents"], route_class=BoundedRoute)
