"""Create the worlds tables."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "game_character",
        sa.Column("server", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("guid", sa.String(), nullable=False),
        sa.Column("entrant", sa.String(), nullable=False),
        sa.Column("season", sa.String(), nullable=False),
        sa.Column("task", sa.String(), nullable=False),
        sa.Column("login", sa.String(), nullable=False),
        sa.Column("run", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("server", "name"),
        sa.UniqueConstraint("run"),
    )
    op.create_index(op.f("ix_game_character_entrant"), "game_character", ["entrant"], unique=False)
    op.create_table(
        "late_cost",
        sa.Column("run", sa.String(), nullable=False),
        sa.Column("cost_usd", sa.Float(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run"],
            ["run.id"],
        ),
        sa.PrimaryKeyConstraint("run"),
    )
