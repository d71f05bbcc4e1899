"""Boards, lists of runs, and the log of admins' actions."""

from fastapi import APIRouter

from bashpar.api.bodies import BoundedRoute

router = APIRouter(tags=["league"], route_class=BoundedRoute)
