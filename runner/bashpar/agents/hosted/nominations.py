"""Which of an entrant's agents is entered where an admin names none. Every function blocks."""

from sqlmodel import col, delete

from bashpar.agents.hosted import versions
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


def view_of(database: Database, entrant: str) -> Nomination:
    agent = nominee(database, entrant)
    return Nomination(_reference(database, entrant), f"{agent.name}@{agent.version}")


def _reference(database: Database, entrant: str) -> str | None:
    row = database.get(NominationRow, entrant)
    if row is None:
        return None
    return f"{row.name}@{row.version}" if row.version else row.name
