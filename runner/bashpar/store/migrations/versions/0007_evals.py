"""Queue evals, play one room alone, and keep the solvers of open courses."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("run", sa.Column("alone", sa.JSON(), nullable=True))
    op.add_column(
        "turn", sa.Column("closed", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("turn", sa.Column("allowance_usd", sa.Float(), nullable=True))
    op.create_index("turn_open", "turn", ["schedule", "closed", "number"], unique=False)
    op.create_index("turn_entry", "turn", ["schedule", "entry"], unique=False)
    op.create_table(
        "eval",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("entrant", sa.String(), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("rooms", sa.JSON(), nullable=False),
        sa.Column("seeds", sa.String(), nullable=False),
        sa.Column("repeats", sa.Integer(), nullable=False),
        sa.Column("budget_usd", sa.Float(), nullable=True),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("resumed_at", sa.Float(), nullable=False),
        sa.Column("played_before", sa.Integer(), nullable=False),
        sa.Column("played", sa.Integer(), nullable=False),
        sa.Column("spent_usd", sa.Float(), nullable=False),
        sa.Column("dearest_usd", sa.Float(), nullable=False),
        sa.ForeignKeyConstraint(["id"], ["schedule.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_eval_entrant", "eval", ["entrant"], unique=False)
    op.create_table(
        "course_source",
        sa.Column("season", sa.String(), nullable=False),
        sa.Column("course", sa.String(), nullable=False),
        sa.Column("source", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["season"], ["season.name"]),
        sa.PrimaryKeyConstraint("season", "course"),
    )
