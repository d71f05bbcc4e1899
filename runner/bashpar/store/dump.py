"""Copies a database's rows to JSON Lines and back, between SQLite and PostgreSQL alike.

It reads the tables from the database, not from the code, so a dump loads into the schema that it
was made with, and the usual migrations then bring it up to date.
"""

import base64
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from sqlalchemy import Connection, MetaData, Table, func, select

_VERSION_TABLE = "alembic_version"
_BATCH = 500


def begin_snapshot(connection: Connection) -> str:
    """Fix what this connection sees, while others go on writing. Return the schema's revision."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN")
    else:
        connection.execution_options(isolation_level="REPEATABLE READ")
    return str(connection.exec_driver_sql(f"SELECT version_num FROM {_VERSION_TABLE}").scalar())


def reflect(connection: Connection) -> MetaData:
    metadata = MetaData()
    metadata.reflect(connection)
    return metadata


def data_tables(connection: Connection) -> list[Table]:
    """Return each table after those that it refers to."""
    return [table for table in reflect(connection).sorted_tables if table.name != _VERSION_TABLE]


def dump_rows(connection: Connection, table: Table) -> Iterator[bytes]:
    for row in connection.execute(select(table).execution_options(yield_per=_BATCH)).mappings():
        yield msgspec.json.encode({str(name): value for name, value in row.items()}) + b"\n"


def load_rows(connection: Connection, table: Table, lines: Iterable[bytes]) -> None:
    binary = [column.name for column in table.columns if column.type.python_type is bytes]
    rows = map(msgspec.json.decode, lines)
    while batch := list(islice(rows, _BATCH)):
        for row in batch:
            row |= {name: base64.b64decode(row[name]) for name in binary if row[name] is not None}
        connection.execute(table.insert(), batch)
    counter = table.autoincrement_column
    if counter is not None and connection.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, counter.name)
        connection.execute(select(func.setval(sequence, func.max(counter))))
