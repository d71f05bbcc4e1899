"""The log of admins' actions. Every function blocks."""

import time

from sqlmodel import col, select

from bashpar.store.database import Database
from bashpar.store.tables.league import AdminActionRow

UNFINISHED = "unfinished"
_MOST_CHARACTERS = 4000


def record(
    database: Database, admin: str, action: str, details: str, outcome: str = UNFINISHED
) -> AdminActionRow:
    """Call it before the action, so that one cut short by a crash is in the log too."""
    row = AdminActionRow(
        at=time.time(), admin=admin, action=action, details=_storable(details), outcome=outcome
    )
    with database.write() as session:
        session.add(row)
    return row


def conclude(database: Database, row: AdminActionRow, outcome: str) -> None:
    with database.write() as session:
        session.get_one(AdminActionRow, row.id).outcome = _storable(outcome)


def actions(database: Database, offset: int = 0, limit: int = 100) -> list[AdminActionRow]:
    """Newest first."""
    query = select(AdminActionRow).order_by(col(AdminActionRow.id).desc())
    return database.all(query.offset(offset).limit(limit))


def _storable(text: str) -> str:
    return text[:_MOST_CHARACTERS].replace("\0", "").encode(errors="replace").decode()
