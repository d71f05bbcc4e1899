"""Create the league tables."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "admin_action",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.Float(), nullable=False),
        sa.Column("admin", sa.String(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("details", sa.String(), nullable=False),
        sa.Column("outcome", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "entrant",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("folded_name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("tier", sa.String(), nullable=False),
        sa.Column("joined_at", sa.Float(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
        sa.UniqueConstraint("folded_name"),
    )
    op.create_table(
        "invite",
        sa.Column("folded_name", sa.String(), nullable=False),
        sa.Column("code_sha256", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("tier", sa.String(), nullable=False),
        sa.Column("expires_at", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("folded_name"),
        sa.UniqueConstraint("code_sha256"),
    )
    op.create_table(
        "standing",
        sa.Column("season", sa.String(), nullable=False),
        sa.Column("course", sa.String(), nullable=False),
        sa.Column("entrant", sa.String(), nullable=False),
        sa.Column("standing", sa.LargeBinary(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["season"],
            ["season.name"],
        ),
        sa.PrimaryKeyConstraint("season", "course", "entrant"),
    )
    op.create_index("standing_revision", "standing", ["season", "course", "revision"], unique=False)
    op.create_table(
        "token",
        sa.Column("token_sha256", sa.String(), nullable=False),
        sa.Column("entrant", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["entrant"],
            ["entrant.name"],
        ),
        sa.PrimaryKeyConstraint("token_sha256"),
    )
    op.create_index(op.f("ix_token_entrant"), "token", ["entrant"], unique=False)
