"""The stored versions of entrants' agents. Every function blocks."""

from typing import Any

from sqlmodel import Session, col, func, select

from bashpar.agents.hosted.shapes import AgentView
from bashpar.errors import NotFoundError, TooLargeError
from bashpar.files import suggest
from bashpar.store.database import Database
from bashpar.store.tables.agents import AgentRow


def view_of(row: AgentRow) -> AgentView:
    harness, model, effort = (row.manifest[key] for key in ("harness", "model", "effort"))
    return AgentView(
        row.entrant, row.name, row.version, row.sha256, harness, model, effort, row.submitted_at
    )


def pin_of(row: AgentRow) -> dict[str, Any]:
    """Return what a run's record says of its agent."""
    named = {"name": row.name, "version": row.version, "sha256": row.sha256}
    entry = {key: row.manifest[key] for key in ("harness", "model", "effort")}
    return named | entry | {"image": row.image, "built_sha256": row.built_blob}


def list_agents(
    database: Database, entrant: str | None, offset: int = 0, limit: int | None = None
) -> list[AgentRow]:
    """Newest first. Without an entrant, everyone's."""
    query = select(AgentRow).order_by(col(AgentRow.submitted_at).desc())
    if entrant is not None:
        query = query.where(AgentRow.entrant == entrant)
    with database.read() as session:
        return list(session.exec(query.offset(offset).limit(limit)))


def find_agent(database: Database, entrant: str, reference: str | None) -> AgentRow:
    """Find NAME@VERSION, the newest version of NAME, or else the entrant's newest submission."""
    rows = list_agents(database, entrant)
    if not rows:
        raise NotFoundError(f"{entrant[:60]} has no agent; `bashpar agent submit DIR` uploads one")
    for row in rows:
        if reference in (None, row.name, f"{row.name}@{row.version}"):
            return row
    fix = suggest(str(reference)[:60], [f"{row.name}@{row.version}" for row in rows[:20]])
    raise NotFoundError(f"{entrant} has no agent {str(reference)[:60]!r}; {fix}")


def pinned_agent(database: Database, entrant: str, pin: dict[str, Any]) -> AgentRow:
    with database.read() as session:
        return session.get_one(AgentRow, (entrant, pin["name"], pin["version"]))


def newest_version(database: Database, entrant: str, name: str) -> AgentRow | None:
    with database.read() as session:
        return _newest(session, entrant, name)


def require_room(database: Database, row: AgentRow, limit_mb: float) -> None:
    stored = select(func.sum(AgentRow.stored_bytes)).where(AgentRow.entrant == row.entrant)
    with database.read() as session:
        if (session.exec(stored).one() or 0) + row.stored_bytes > limit_mb * 1e6:
            raise TooLargeError(
                f"your agents would pass the limit of {limit_mb:g} MB; an admin can raise it"
            )


def add_version(database: Database, row: AgentRow) -> AgentRow:
    with database.write() as session:
        newest = _newest(session, row.entrant, row.name)
        row.version = newest.version + 1 if newest else 1
        session.add(row)
    return row


def _newest(session: Session, entrant: str, name: str) -> AgentRow | None:
    query = select(AgentRow).where(AgentRow.entrant == entrant, AgentRow.name == name)
    return session.exec(query.order_by(col(AgentRow.version).desc()).limit(1)).first()
