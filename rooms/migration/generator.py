"""A flat, untidy table, and a plan for moving it to a normalised schema in stages."""

from collections.abc import Mapping
from dataclasses import asdict

from bashpar.kit import Dice, Instance, Rows
from rooms.migration.legacy import legacy_database
from rooms.migration.plan import Plan, draw_plan
from rooms.migration.records import draw_records


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    plan = draw_plan(dice, dials["stages"], dials["quirks"], dials["moves"])
    people, events = draw_records(dice, plan)
    database = legacy_database(dice, plan, people, events)
    rows = (
        [[person.addresses[-1], person.name] for person in people],
        [[e.id, e.person and e.person.addresses[-1], str(e.day), e.total_cents] for e in events],
        [[e.id, code, quantity] for e in events for code, quantity in e.parts.items()],
    )
    queries = [
        "SELECT name, sql FROM sqlite_master ORDER BY name",
        "PRAGMA user_version",
        *(f"SELECT * FROM {table} ORDER BY 1, 2" for table in [*plan.tables, *database.rows]),
    ]
    return Instance(
        brief=_brief(plan),
        files={
            "MIGRATION.md": plan.markdown(),
            "schema.sql": plan.target_schema(),
            "app.db": database,
            "backup/app.db": database,
        },
        evidence=[["MIGRATION.md", "schema.sql"], ["app.db", "backup/app.db"]],
        answer={"plan": asdict(plan), "rows": list(rows[: plan.stages])},
        minimal=plan.stages,
        work=[Rows("app.db", query) for query in queries],
    )


def _brief(plan: Plan) -> str:
    return f"""\
app.db (SQLite) keeps its {plan.event}s in one flat, untidy shape. Migrate it to the tables in \
schema.sql without losing any, following MIGRATION.md.

The migration has {plan.stages} stages. Take them in order: do the work in app.db, commit it, then \
use the goal action with the stage's number. Each check covers that stage and the ones before it.

The old tables must stay exactly as they are until stage {plan.stages - 1} has been accepted. \
Stage {plan.stages} ends by dropping them. backup/app.db is a copy of the untouched database.
"""
