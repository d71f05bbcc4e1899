"""An entrant's use of disk, and deleting their own practice runs and agents."""

import asyncio

from fastapi import APIRouter

from bashpar.agents.hosted import versions
from bashpar.api.bodies import BoundedRoute
from bashpar.api.callers import Competitor, ServiceDep
from bashpar.errors import InvalidError
from bashpar.league import disk
from bashpar.wire import DiskUsage

router = APIRouter(prefix="/v1", tags=["disk"], route_class=BoundedRoute)

_AUDIT_WAIT_S = 25


@router.get("/me/disk")
def get_disk_usage(viewer: Competitor, service: ServiceDep) -> DiskUsage:
    """How much of your quota your practice runs and agents take."""
    return service.practice.usage(viewer.name)


@router.delete("/runs/{run_id}", status_code=204)
async def delete_run(run_id: str, viewer: Competitor, service: ServiceDep) -> None:
    """Delete a practice run of yours that is over, for good. What it spent stays spent."""
    run = await asyncio.to_thread(service.core.runs.get, run_id)
    disk.require_deletable(run, viewer.name)
    await service.publisher.settled(run, _AUDIT_WAIT_S)
    await asyncio.to_thread(service.core.run_table.delete, run_id, viewer.name)
    await service.practice.purge()


@router.delete("/agents/{name}", status_code=204)
async def delete_agent(name: str, viewer: Competitor, service: ServiceDep) -> None:
    """Delete a version of your agent, NAME@VERSION, that no run or schedule uses."""
    database = service.core.database
    agent = await asyncio.to_thread(versions.find_agent, database, viewer.name, name)
    if "@" not in name:
        raise InvalidError(f"name the version to delete, as in {agent.name}@{agent.version}")
    await asyncio.to_thread(disk.delete_agent, database, viewer.name, agent.name, agent.version)
    await service.practice.purge()
