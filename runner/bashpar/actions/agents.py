"""Submitting, running and deleting hosted agents."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import Field

from bashpar.actions.action import Upload, action
from bashpar.agents.hosted import nominations, versions
from bashpar.agents.hosted.shapes import (
    AgentView,
    ShellCommand,
    ShellReply,
)
from bashpar.errors import ConflictError, InvalidError
from bashpar.league import disk
from bashpar.rules.access import Viewer, has_power
from bashpar.service import Service
from bashpar.wire import Nomination, NominationRequest, OpenRequest, RunView


@action("compete")
async def submit_agent(service: Service, viewer: Viewer, archive: Upload) -> AgentView:
    """Upload a zip of an agent's folder. The reply comes once the agent is built."""
    return versions.view_of(await service.intake.submit(viewer.name, archive))


@action("compete")
async def build_agent(
    service: Service, viewer: Viewer, archive: Upload
) -> AsyncIterator[str | AgentView]:
    """Upload a zip of an agent's folder, and follow its build. Hanging up stops the build."""

    async def progress() -> AsyncIterator[str | AgentView]:
        output: asyncio.Queue[str | None] = asyncio.Queue()
        building = asyncio.create_task(
            service.intake.submit(viewer.name, archive, output.put_nowait)
        )
        building.add_done_callback(lambda _: output.put_nowait(None))
        try:
            while (text := await output.get()) is not None:
                yield text
            yield versions.view_of(await building)
        finally:
            building.cancel()

    return progress()


@action("compete")
async def open_shell(service: Service, viewer: Viewer, name: str) -> ShellReply:
    """Start a container with this agent's files, in place of any shell that you have open."""
    return await service.shells.open(viewer.name, name)


@action("compete")
async def run_in_shell(
    service: Service, viewer: Viewer, shell: str, request: ShellCommand
) -> ShellReply:
    return await service.shells.run(viewer.name, shell, request.command)


@action("compete")
async def close_shell(service: Service, viewer: Viewer, shell: str) -> None:
    service.shells.close(viewer.name, shell)


@action()
def list_agents(
    service: Service,
    viewer: Viewer,
    offset: Annotated[int, Field(ge=0, le=2**31 - 1)] = 0,
    limit: Annotated[int, Field(ge=1, le=200)] = 200,
) -> list[AgentView]:
    """The versions of your agents, newest first. Admins and auditors get everyone's."""
    entrant = None if has_power(viewer, "oversee") else viewer.name
    rows = versions.list_agents(service.database, entrant, offset, limit)
    return [versions.view_of(row) for row in rows]


@action("compete")
async def run_agent(service: Service, viewer: Viewer, name: str, request: OpenRequest) -> RunView:
    """Open a run that this agent plays: NAME for its newest version, or NAME@VERSION."""
    agent = await asyncio.to_thread(versions.find_agent, service.database, viewer.name, name)
    if request.repeat_of:
        first = await asyncio.to_thread(service.run_queries.get, request.repeat_of)
        played = first.agent and f"{first.agent['name']}@{first.agent['version']}"
        if played and name not in (played, played.partition("@")[0]):
            raise ConflictError(f"a repeat uses the agent of the first run, which was {played}")
    return await service.runs.open_for(viewer, request, versions.pin_of(agent))


@action("compete")
async def delete_agent(service: Service, viewer: Viewer, name: str) -> None:
    """Delete a version of your agent, NAME@VERSION, that no run or schedule uses."""
    database = service.database
    agent = await asyncio.to_thread(versions.find_agent, database, viewer.name, name)
    if "@" not in name:
        raise InvalidError(f"name the version to delete, as in {agent.name}@{agent.version}")
    await asyncio.to_thread(disk.delete_agent, database, viewer.name, agent.name, agent.version)
    await service.practice.purge()


@action("compete")
def nominate_agent(service: Service, viewer: Viewer, request: NominationRequest) -> Nomination:
    """Choose the agent that plays for you in the holdouts and heats that start from now on."""
    nominations.nominate(service.database, viewer.name, request.agent)
    return nominations.view_of(service.database, viewer.name)


@action("compete")
def get_nomination(service: Service, viewer: Viewer) -> Nomination:
    """The agent that would play for you in a round that started now."""
    return nominations.view_of(service.database, viewer.name)


@action("compete")
def withdraw_nomination(service: Service, viewer: Viewer) -> None:
    """Have your latest submission play for you again."""
    nominations.nominate(service.database, viewer.name, None)
