"""The server's key, bundles, exports and rulings."""

from fastapi import APIRouter

from bashpar.api.bodies import BoundedRoute

router = APIRouter(tags=["audit"], route_class=BoundedRoute)
