"""The stored versions of entrants' agents. Every function blocks."""

import re
import secrets
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from bashpar.agents.hosted.shapes import AgentView
from bashpar.errors import BusyError, NotFoundError, TooLargeError
from bashpar.files import suggest
from bashpar.league import disk
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.tables.agents import AgentRow, LayerRow

_AND = " + "
"""Joins the models of an agent that has several. No model's name holds a space."""


@dataclass(frozen=True)
class Quota:
    agents_mb: float
    disk_mb: float


def view_of(row: AgentRow) -> AgentView:
    named = row.entrant, row.name, row.version, row.sha256
    return AgentView(*named, **_entry(row), submitted_at=row.submitted_at)


def pin_of(row: AgentRow) -> dict[str, Any]:
    """Return what a run's record says of its agent."""
    named = {"name": row.name, "version": row.version, "sha256": row.sha256}
    built = {"image": row.image, "built_sha256": row.built_blob}
    return named | _entry(row) | built | ({"layer_sha256": row.layer} if row.layer else {})


def models_of(pin: dict[str, Any]) -> list[str]:
    return pin["model"].split(_AND) if pin["model"] else []


def _entry(row: AgentRow) -> dict[str, Any]:
    manifest = row.manifest
    models = dict.fromkeys(filter(None, (manifest["model"], *manifest.get("models", ()))))
    model = _AND.join(models) or None
    return {"harness": manifest["harness"], "model": model, "effort": manifest["effort"]}


def list_agents(
    database: Database, entrant: str | None, offset: int = 0, limit: int | None = None
) -> list[AgentRow]:
    """Newest first. Without an entrant, everyone's."""
    query = select(AgentRow).order_by(col(AgentRow.submitted_at).desc())
    if entrant is not None:
        query = query.where(AgentRow.entrant == entrant)
    return database.all(query.offset(offset).limit(limit))


def find_agent(database: Database, entrant: str, reference: str | None) -> AgentRow:
    """Find NAME@VERSION, the newest version of NAME, or else the entrant's newest submission."""
    query = select(AgentRow).filter_by(entrant=entrant).order_by(col(AgentRow.submitted_at).desc())
    if reference is not None:
        name, at, version = reference.partition("@")
        query = select(AgentRow).filter_by(entrant=entrant, name=name.replace("\0", "?"))
        query = query.order_by(col(AgentRow.version).desc())
        if at:
            is_number = re.fullmatch("[1-9][0-9]{0,8}", version)
            query = query.filter_by(version=int(version) if is_number else 0)
    if found := database.all(query.limit(1)):
        return found[0]
    if not (rows := list_agents(database, entrant, limit=20)):
        raise NotFoundError(f"{entrant[:60]} has no agent; `bashpar agent submit DIR` uploads one")
    fix = suggest(str(reference), [f"{row.name}@{row.version}" for row in rows])
    raise NotFoundError(f"{entrant} has no agent {str(reference)[:60]!r}; {fix}")


def require_pinned(session: Session, entrant: str, pin: dict[str, Any]) -> AgentRow:
    row = session.get(AgentRow, (entrant, pin["name"], pin["version"]))
    if row is None or (row.sha256, row.built_blob) != (pin["sha256"], pin["built_sha256"]):
        raise NotFoundError(f"{entrant} has just deleted the agent {pin['name']}@{pin['version']}")
    return row


def layer_of(database: Database, agent: AgentRow) -> LayerRow | None:
    return database.get(LayerRow, (agent.entrant, agent.layer)) if agent.layer else None


def new_owner() -> str:
    return f"agent-{secrets.token_hex(8)}"


def add_version(
    database: Database,
    blobs: Blobs,
    quota: Quota,
    row: AgentRow,
    archives: tuple[bytes, bytes],
    new_layer: LayerRow | None,
) -> AgentRow:
    """Store an agent's upload and code, as the next version of its name."""
    size = row.stored_bytes + (new_layer.stored_bytes if new_layer else 0)
    owner = row.blob_owner = new_owner()
    try:
        database.query(_require_room, row.entrant, size, quota)
        row.source_blob, row.built_blob = (blobs.put(each, owner=owner) for each in archives)
        with database.write() as session:
            _require_room(session, row.entrant, size, quota)
            stored = row.layer and session.get(LayerRow, (row.entrant, row.layer))
            if row.layer and bool(stored) == bool(new_layer):
                raise BusyError("another of your agents came or went meanwhile; try again")
            last = newest(session, row.entrant, row.name)
            row.version = last.version + 1 if last else 1
            session.add_all(filter(None, (row, new_layer)))
    except (TooLargeError, BusyError):
        for each in (owner, new_layer.owner) if new_layer else (owner,):
            blobs.remove(each)
        raise
    return row


def _require_room(session: Session, entrant: str, size: int, quota: Quota) -> None:
    usage = disk.usage(session, entrant, quota.disk_mb)
    if usage.agent_bytes + size > quota.agents_mb * 1e6:
        raise TooLargeError(
            f"your agents would pass the limit of {quota.agents_mb:g} MB; "
            "`bashpar agent delete` frees it, or an admin can raise it"
        )
    if usage.used_bytes + size > usage.quota_bytes:
        raise TooLargeError(
            f"this agent's {size / 1e6:,.1f} MB would pass your disk quota, "
            f"which is at {usage}; {disk.HOW_TO_FREE}"
        )


def newest(session: Session, /, entrant: str, name: str, **equal: str) -> AgentRow | None:
    query = select(AgentRow).filter_by(entrant=entrant, name=name, **equal)
    return session.exec(query.order_by(col(AgentRow.version).desc()).limit(1)).first()
