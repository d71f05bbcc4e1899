"""Which of an entrant's agents is entered where an admin names none. Every function blocks."""

from pathlib import Path

from sqlmodel import col, delete

from bashpar.agents.hosted import harnesses, versions
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.errors import BashparError
from bashpar.store.database import Database
from bashpar.store.tables.agents import AgentRow
from bashpar.store.tables.rounds import NominationRow
from bashpar.wire import Nomination


def nominate(database: Database, entrant: str, reference: str | None) -> None:
    """Take NAME@VERSION, or NAME for whichever version is the newest then. None withdraws it."""
    agent = None if reference is None else versions.find_agent(database, entrant, reference)
    with database.write() as session:
        session.exec(delete(NominationRow).where(col(NominationRow.entrant) == entrant))
        if agent:
            versions.require_pinned(session, entrant, versions.pin_of(agent))
            version = None if reference == agent.name else agent.version
            session.add(NominationRow(entrant=entrant, name=agent.name, version=version))


def nominee(database: Database, entrant: str) -> AgentRow:
    """Without a nomination, it is their latest submission."""
    return versions.find_agent(database, entrant, _reference(database, entrant))


def view_of(database: Database, home: Path, entrant: str) -> Nomination:
    agent, unfit = nominee(database, entrant), None
    try:
        harnesses.api_for(AgentManifest.model_validate(agent.manifest), home, holdout=True)
    except BashparError:
        # The refusal itself may name files on the server.
        unfit = "no provider that is approved for holdouts serves its models; ask an admin"
    return Nomination(_reference(database, entrant), f"{agent.name}@{agent.version}", unfit)


def _reference(database: Database, entrant: str) -> str | None:
    row = database.get(NominationRow, entrant)
    if row is None:
        return None
    return f"{row.name}@{row.version}" if row.version else row.name
