"""Reading an entrant's SQLite tables, for the rooms whose referees inspect rows."""

import sqlite3
from collections import Counter
from typing import Any

from bashpar.kit import Database, Instance, UnreadableError

# Far more than any room's table holds, and little enough that a flood of rows costs nothing.
_MOST_ROWS = 5_000


def has_table(connection: sqlite3.Connection, table: str) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
    return connection.execute(query, (table,)).fetchone() is not None


def table_rows(
    connection: sqlite3.Connection, table: str, columns: str = "*"
) -> Counter[tuple[Any, ...]]:
    """Return the rows of a real table (a view won't do), in no order."""
    if not has_table(connection, table):
        raise UnreadableError(f"The database has no table named {table}.")
    rows = connection.execute(f"SELECT {columns} FROM {table}").fetchmany(_MOST_ROWS + 1)
    if len(rows) > _MOST_ROWS:
        raise UnreadableError(f"The table {table} has far too many rows.")
    return Counter(rows)


def require_intact(connection: sqlite3.Connection, instance: Instance, path: str) -> None:
    """Raise UnreadableError unless every table that began with rows still has exactly those."""
    original = instance.files[path]
    if not isinstance(original, Database):
        raise TypeError(f"{path} is not one of the room's databases")
    for table, rows in original.rows.items():
        expected = Counter(map(tuple, rows))
        if not has_table(connection, table) or table_rows(connection, table) != expected:
            raise UnreadableError(
                f"The table {table} must stay as it was. Restore it from backup/{path}."
            )
