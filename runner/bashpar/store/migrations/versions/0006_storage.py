"""Count what each run stores, and keep track of what entrants delete and of who is signed in."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_LEDGER_BYTES = """(
    SELECT coalesce(sum(length(kept.header) + coalesce(length(kept.payload), 0)), 0)
    FROM ledger AS kept WHERE kept.run = {run}
)"""


def upgrade() -> None:
    op.add_column("ledger", sa.Column("stored_bytes", sa.BigInteger(), nullable=True))
    op.add_column(
        "run", sa.Column("stored_bytes", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.create_index("run_stored", "run", ["entrant", "mode", "stored_bytes"], unique=False)
    op.add_column("agent", sa.Column("blob_owner", sa.String(), nullable=True))
    op.add_column("agent", sa.Column("layer", sa.String(), nullable=True))
    op.create_table(
        "agent_layer",
        sa.Column("entrant", sa.String(), nullable=False),
        sa.Column("sha256", sa.String(), nullable=False),
        sa.Column("recipe", sa.String(), nullable=False),
        sa.Column("inputs", sa.JSON(), nullable=False),
        sa.Column("pieces", sa.JSON(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("stored_bytes", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("entrant", "sha256"),
    )
    op.add_column(
        "entrant", sa.Column("deleted_runs_usd", sa.Float(), nullable=False, server_default="0")
    )
    op.create_table(
        "deletion",
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("entrant", sa.String(), nullable=False),
        sa.Column("stored_bytes", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("owner"),
    )
    op.create_table(
        "site_session",
        sa.Column("id_sha256", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("began_at", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("id_sha256"),
    )
    op.create_index("ix_site_session_name", "site_session", ["name"], unique=False)
    # Blobs from before are shared and can't be deleted, so only rows are counted.
    op.execute(
        f"""UPDATE run SET stored_bytes = {_LEDGER_BYTES.format(run="run.id")} + (
            SELECT coalesce(sum(length(chunk)), 0) FROM agent_log WHERE agent_log.run = run.id
        ) WHERE mode = 'practice' AND status != 'live'"""
    )
    op.execute(
        f"""UPDATE ledger SET stored_bytes = {_LEDGER_BYTES.format(run="ledger.run")}
        WHERE (run, seq) IN (
            SELECT id, (SELECT max(seq) FROM ledger AS own WHERE own.run = run.id)
            FROM run WHERE status = 'live'
        )"""
    )
