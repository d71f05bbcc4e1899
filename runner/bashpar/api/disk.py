"""An entrant's use of disk, and deleting their own practice runs and agents."""

from fastapi import APIRouter

from bashpar.actions import agents, runs
from bashpar.api.routing import BoundedRoute, expose

router = APIRouter(prefix="/v1", tags=["disk"], route_class=BoundedRoute)


expose(router, "DELETE", "/agents/{name}", agents.delete_agent, status_code=204)
expose(router, "GET", "/me/disk", runs.get_disk_usage)
expose(router, "DELETE", "/runs/{run_id}", runs.delete_run, status_code=204)
