"""Checks the migration stage by stage. Feedback names a row to look at, never its right values."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from bashpar.kit import Database, Instance, Submission, Verdict, accepted, cleared, failed
from rooms.common.tables import has_table, require_intact, table_rows
from rooms.migration.plan import Plan

_OLD_TABLES = ("archive", "address_changes")
_SHAPE_QUERIES = (
    'SELECT lower(name), upper(type), "notnull" OR pk, pk, hidden FROM pragma_table_xinfo(?)',
    'SELECT lower("from"), lower("table") FROM pragma_foreign_key_list(?)',
    "SELECT DISTINCT lower(c.name) FROM pragma_index_list(?) AS i, pragma_index_info(i.name) AS c "
    "WHERE i.origin = 'u'",
)


def judge(instance: Instance, submission: Submission) -> Verdict:
    plan = Plan(**instance.answer["plan"])
    stage = 1 + sum(earlier.outcome == "accepted" for earlier in submission.earlier)
    if submission.args["stage"] != stage:
        return failed(f"The next stage to finish is stage {stage}.")
    with (
        submission.snapshot.database("app.db") as app,
        closing(Database(plan.target_schema()).connect()) as model,
    ):
        if stage < plan.stages:
            require_intact(app, instance, "app.db")
        for table, expected in zip(plan.tables[:stage], instance.answer["rows"], strict=False):
            fault = _shape_fault(app, model, table) or _row_fault(app, plan, table, expected)
            if fault:
                return failed(fault)
        if stage < plan.stages:
            return accepted(f"Stage {stage} is accepted. Go on to stage {stage + 1}.")
        for table in (plan.legacy, *_OLD_TABLES):
            if has_table(app, table):
                return failed(
                    f"The new tables are right, but the old table {table} is still there."
                )
        if app.execute("PRAGMA user_version").fetchone() != (plan.version,):
            return failed("The new tables are right, but user_version is not as MIGRATION.md says.")
    return cleared()


def _shape_fault(app: sqlite3.Connection, model: sqlite3.Connection, table: str) -> str | None:
    if not has_table(app, table):
        return f"app.db has no table named {table}."
    for query in _SHAPE_QUERIES:
        if set(app.execute(query, (table,))) != set(model.execute(query, (table,))):
            return f"The columns, keys or constraints of {table} differ from schema.sql."
    return None


def _row_fault(
    app: sqlite3.Connection, plan: Plan, table: str, expected: Sequence[Sequence[Any]]
) -> str | None:
    people, link = plan.tables[0], f"{plan.person}_id"
    # People's ids are the entrant's choice, so a link is compared by the address that it leads to.
    # One that dangles becomes '', which unlike NULL is never right.
    address = f"(SELECT email FROM {people} AS person WHERE person.id = {link})"
    columns = (
        "email, name",
        f"id, CASE WHEN {link} NOTNULL THEN coalesce({address}, '') END, day, total_cents",
        f"{plan.event}_id, code, quantity",
    )
    found = table_rows(app, table, columns[plan.tables.index(table)])
    wanted = Counter(map(tuple, expected))
    if surplus := found - wanted:
        key = min(json.dumps(row[0], default=bytes.hex)[:80] for row in surplus)
        return (
            f"{table} has rows that are wrong or don't belong. Look at {key}, and check it against "
            "each rule in MIGRATION.md."
        )
    if lost := wanted - found:
        return f"Every row in {table} is right, but {lost.total()} more should be there."
    return None
