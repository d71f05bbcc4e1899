"""Create the core tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "installation",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("signing_key", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "ledger",
        sa.Column("run", sa.String(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("idempotency_key", sa.String(), nullable=True),
        sa.Column("header", sa.LargeBinary(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("run", "seq"),
    )
    op.create_index(
        "ledger_milestones",
        "ledger",
        ["run", "seq", "kind"],
        unique=False,
        sqlite_where=sa.text("kind IN ('open', 'room', 'verdict', 'end')"),
        postgresql_where=sa.text("kind IN ('open', 'room', 'verdict', 'end')"),
    )
    op.create_table(
        "manager",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("url", sa.String(), nullable=True),
        sa.Column("lease_until", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "season",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("manifest", sa.LargeBinary(), nullable=False),
        sa.Column("signature", sa.String(), nullable=False),
        sa.Column("definition", sa.String(), nullable=False),
        sa.Column("frozen_at", sa.Float(), nullable=False),
        sa.Column("closing_at", sa.Float(), nullable=True),
        sa.Column("closed_at", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "run",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("season", sa.String(), nullable=False),
        sa.Column("format", sa.String(), nullable=False),
        sa.Column("course", sa.String(), nullable=False),
        sa.Column("mode", sa.String(), nullable=False),
        sa.Column("entrant", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("serial", sa.Integer(), nullable=True),
        sa.Column("nonce", sa.String(), nullable=False),
        sa.Column("seed", sa.String(), nullable=False),
        sa.Column("repeat_of", sa.String(), nullable=True),
        sa.Column("schedule", sa.String(), nullable=True),
        sa.Column("agent", sa.JSON(), nullable=True),
        sa.Column("opened_at", sa.Float(), nullable=False),
        sa.Column("manager", sa.String(), nullable=False),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("containers", sa.JSON(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("ended_at", sa.Float(), nullable=True),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("head", sa.String(), nullable=False),
        sa.Column("card", sa.JSON(), nullable=True),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("to_par", sa.Integer(), nullable=True),
        sa.Column("cleared", sa.JSON(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.Column("usage", sa.JSON(), nullable=True),
        sa.Column("reported_usage", sa.JSON(), nullable=True),
        sa.Column("outage", sa.Boolean(), nullable=False),
        sa.Column("abandoned", sa.Boolean(), nullable=False),
        sa.Column("notice", sa.String(), nullable=True),
        sa.Column("publication", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["season"],
            ["season.name"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("run_entrant", "run", ["entrant", "season", "number"], unique=False)
    op.create_index("run_opened", "run", ["opened_at"], unique=False)
    op.create_index("run_repeat", "run", ["repeat_of"], unique=False)
    op.create_index("run_season_opened", "run", ["season", "opened_at"], unique=False)
    op.create_index("run_serial", "run", ["season", "serial"], unique=True)
    op.create_index("run_status", "run", ["season", "status"], unique=False)
    op.create_index("run_unpublished", "run", ["publication", "status"], unique=False)
    op.create_table(
        "secret",
        sa.Column("season", sa.String(), nullable=False),
        sa.Column("holdout", sa.String(), nullable=False),
        sa.Column("secret", sa.String(), nullable=False),
        sa.Column("revealed_at", sa.Float(), nullable=True),
        sa.ForeignKeyConstraint(
            ["season"],
            ["season.name"],
        ),
        sa.PrimaryKeyConstraint("season", "holdout"),
    )
