"""Keep the figures of large evals ready."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("eval", sa.Column("changes", sa.Integer(), nullable=False, server_default="0"))
    op.create_table(
        "eval_figures",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("changes", sa.Integer(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("report", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["id"], ["eval.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
