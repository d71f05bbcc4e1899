"""Keep each entrant's practice as one sum, and list runs without passing over others."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_LEADING_COLUMNS = {
    "run_by_mode": [],
    "run_by_season": ["season"],
    "run_by_entrant": ["entrant"],
    "run_by_agent": ["agent_name"],
    "run_by_version": ["agent_name", "agent_version"],
}


def upgrade() -> None:
    op.create_table(
        "practice_total",
        sa.Column("entrant", sa.String(), primary_key=True),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.Column("stored_bytes", sa.BigInteger(), nullable=False),
    )
    op.execute(
        "INSERT INTO practice_total SELECT entrant, count(*), sum(stored_bytes) "
        "FROM run WHERE mode = 'practice' GROUP BY entrant"
    )
    op.add_column("run", sa.Column("agent_name", sa.String()))
    op.add_column("run", sa.Column("agent_version", sa.Integer()))
    pin = sa.column("agent", sa.JSON)
    named = {"agent_name": pin["name"].as_string(), "agent_version": pin["version"].as_integer()}
    op.execute(sa.table("run", pin, *map(sa.column, named)).update().values(named))
    for index in "run_opened", "run_season_opened", "run_stored":
        op.drop_index(index, "run")
    for index, columns in _LEADING_COLUMNS.items():
        op.create_index(index, "run", [*columns, "mode", "opened_at"])
