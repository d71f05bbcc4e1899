"""Submitting, running and deleting hosted agents."""

import asyncio
from collections.abc import AsyncIterator

from bashpar.actions.action import Limit, Offset, Upload, action
from bashpar.actions.following import Report, following
from bashpar.agents.hosted import nominations, versions
from bashpar.agents.hosted.intake import Intake
from bashpar.agents.hosted.shapes import AgentView, BuildEvent, ShellCommand, ShellReply
from bashpar.agents.hosted.shells import Shells
from bashpar.errors import BashparError, ConflictError, InvalidError
from bashpar.league import disk
from bashpar.league.run_queries import RunQueries
from bashpar.rules.access import Viewer, has_power
from bashpar.runs.manager import RunManager
from bashpar.runs.practice import PracticeLimits
from bashpar.serving.bodies import problem_response
from bashpar.settings import Settings
from bashpar.store.database import Database
from bashpar.wire import Nomination, NominationRequest, OpenRequest, RunView


@action("compete")
async def submit_agent(intake: Intake, viewer: Viewer, archive: Upload) -> AgentView:
    """Upload a zip of an agent's folder. The reply comes once the agent is built."""
    return versions.view_of(await intake.submit(viewer.name, archive))


@action("compete")
async def build_agent(
    intake: Intake, viewer: Viewer, archive: Upload, reuse: bool = False
) -> AsyncIterator[bytes]:
    """Upload a zip of an agent's folder, and follow its build. Hanging up stops the build.

    With `reuse`, any version that has the same content is returned, and not only the newest.
    """

    async def build(report: Report) -> BuildEvent:
        try:
            built = await intake.submit(viewer.name, archive, report, reuse=reuse)
            return BuildEvent(agent=versions.view_of(built))
        except BashparError as error:
            problem = bytes(problem_response(error).body).decode()
            return BuildEvent(status=error.status, problem=problem)

    return following(build, BuildEvent)


@action("compete")
async def open_shell(shells: Shells, viewer: Viewer, name: str) -> ShellReply:
    """Start a container with this agent's files, in place of any shell that you have open."""
    return await shells.open(viewer.name, name)


@action("compete")
async def run_in_shell(
    shells: Shells, viewer: Viewer, shell: str, request: ShellCommand
) -> ShellReply:
    return await shells.run(viewer.name, shell, request.command)


@action("compete")
async def close_shell(shells: Shells, viewer: Viewer, shell: str) -> None:
    shells.close(viewer.name, shell)


@action()
def list_agents(
    database: Database, viewer: Viewer, offset: Offset = 0, limit: Limit = 200
) -> list[AgentView]:
    """The versions of your agents, newest first. Admins and auditors get everyone's."""
    entrant = None if has_power(viewer, "oversee") else viewer.name
    rows = versions.list_agents(database, entrant, offset, limit)
    return [versions.view_of(row) for row in rows]


@action("compete")
async def run_agent(
    database: Database,
    run_queries: RunQueries,
    runs: RunManager,
    viewer: Viewer,
    name: str,
    request: OpenRequest,
) -> RunView:
    """Open a run that this agent plays: NAME for its newest version, or NAME@VERSION."""
    agent = await asyncio.to_thread(versions.find_agent, database, viewer.name, name)
    if request.repeat_of:
        first = await asyncio.to_thread(run_queries.get, request.repeat_of)
        played = first.agent and f"{first.agent['name']}@{first.agent['version']}"
        if played and name not in (played, played.partition("@")[0]):
            raise ConflictError(f"a repeat uses the agent of the first run, which was {played}")
    return await runs.open_for(viewer, request, versions.pin_of(agent))


@action("compete")
async def delete_agent(
    database: Database, practice: PracticeLimits, viewer: Viewer, name: str
) -> None:
    """Delete a version of your agent, NAME@VERSION, that no run or schedule uses."""
    agent = await asyncio.to_thread(versions.find_agent, database, viewer.name, name)
    if "@" not in name:
        raise InvalidError(f"name the version to delete, as in {agent.name}@{agent.version}")
    await asyncio.to_thread(disk.delete_agent, database, viewer.name, agent.name, agent.version)
    await practice.purge()


@action("compete")
def nominate_agent(
    settings: Settings, database: Database, viewer: Viewer, request: NominationRequest
) -> Nomination:
    """Choose the agent that plays for you in the holdouts and heats that start from now on."""
    nominations.nominate(database, viewer.name, request.agent)
    return nominations.view_of(database, settings.home, viewer.name)


@action("compete")
def get_nomination(settings: Settings, database: Database, viewer: Viewer) -> Nomination:
    """The agent that would play for you in a round that started now."""
    return nominations.view_of(database, settings.home, viewer.name)


@action("compete")
def withdraw_nomination(database: Database, viewer: Viewer) -> None:
    """Have your latest submission play for you again."""
    nominations.nominate(database, viewer.name, None)
