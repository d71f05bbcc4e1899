"""The stored versions of entrants' agents. Every function blocks."""

import secrets
from typing import Any

from sqlmodel import Session, col, select

from bashpar.agents.hosted.shapes import AgentView
from bashpar.errors import NotFoundError, TooLargeError
from bashpar.files import suggest
from bashpar.league import disk
from bashpar.store.blobs import Blobs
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
        return require_pinned(session, entrant, pin)


def require_pinned(session: Session, entrant: str, pin: dict[str, Any]) -> AgentRow:
    row = session.get(AgentRow, (entrant, pin["name"], pin["version"]))
    if row is None or (row.sha256, row.built_blob) != (pin["sha256"], pin["built_sha256"]):
        raise NotFoundError(f"{entrant} has just deleted the agent {pin['name']}@{pin['version']}")
    return row


def newest_version(database: Database, entrant: str, name: str) -> AgentRow | None:
    with database.read() as session:
        return _newest(session, entrant, name)


def add_version(
    database: Database,
    blobs: Blobs,
    row: AgentRow,
    source: bytes,
    built: bytes,
    limit_mb: float,
    quota_mb: float,
) -> AgentRow:
    """Store an agent's upload and build, as the next version of its name."""
    with database.read() as session:
        _require_room(session, row, limit_mb, quota_mb)
    owner = row.blob_owner = f"agent-{secrets.token_hex(8)}"
    row.source_blob, row.built_blob = (blobs.put(each, owner=owner) for each in (source, built))
    try:
        with database.write() as session:
            _require_room(session, row, limit_mb, quota_mb)
            newest = _newest(session, row.entrant, row.name)
            row.version = newest.version + 1 if newest else 1
            session.add(row)
    except TooLargeError:
        blobs.remove(owner)
        raise
    return row


def _require_room(session: Session, row: AgentRow, limit_mb: float, quota_mb: float) -> None:
    usage = disk.usage(session, row.entrant, quota_mb)
    if usage.agent_bytes + row.stored_bytes > limit_mb * 1e6:
        raise TooLargeError(
            f"your agents would pass the limit of {limit_mb:g} MB; "
            "`bashpar agent delete` frees it, or an admin can raise it"
        )
    if usage.used_bytes + row.stored_bytes > usage.quota_bytes:
        raise TooLargeError(
            f"this agent's {row.stored_bytes / 1e6:,.1f} MB would pass your disk quota, "
            f"which is at {usage}; {disk.HOW_TO_FREE}"
        )


def _newest(session: Session, entrant: str, name: str) -> AgentRow | None:
    query = select(AgentRow).where(AgentRow.entrant == entrant, AgentRow.name == name)
    return session.exec(query.order_by(col(AgentRow.version).desc()).limit(1)).first()
