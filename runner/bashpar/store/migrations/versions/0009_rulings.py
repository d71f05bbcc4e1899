"""Keep a season's rulings, and what they make of each run."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column(
        "run", sa.Column("opened_under", sa.Integer(), nullable=False, server_default="0")
    )
    op.add_column("run", sa.Column("corrections", sa.JSON(), nullable=True))
    op.create_table(
        "season_ruling",
        sa.Column("season", sa.String(), sa.ForeignKey("season.name"), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("signature", sa.String(), nullable=False),
    )
    op.create_table(
        "amendment",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("season", sa.String(), sa.ForeignKey("season.name"), nullable=False),
        sa.Column("course", sa.String(), nullable=False),
        sa.Column("rooms", sa.JSON(), nullable=False),
        sa.Column("sources_sha256", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("admin", sa.String(), nullable=False),
        sa.Column("proposed_at", sa.Float(), nullable=False),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("problem", sa.String(), nullable=True),
        sa.Column("ruling", sa.Integer(), nullable=True),
        sa.Column("changes", sa.JSON(), nullable=True),
    )
    op.create_table(
        "rejudgment",
        sa.Column("amendment", sa.String(), sa.ForeignKey("amendment.id"), primary_key=True),
        sa.Column("run", sa.String(), sa.ForeignKey("run.id"), primary_key=True),
        sa.Column("rooms", sa.JSON(), nullable=False),
    )
