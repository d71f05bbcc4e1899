"""Keep each entrant's spending as one sum, and find practice runs by their seed."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_CHARGED = sa.text("""
    SELECT run.entrant, run.usage FROM run JOIN hosted_run ON hosted_run.run = run.id
    WHERE run.schedule IS NULL AND run.status != 'void'
""").columns(entrant=sa.String, usage=sa.JSON)
_CHARGE = sa.text("UPDATE entrant SET spent_usd = spent_usd + :cost WHERE name = :name")


def upgrade() -> None:
    op.create_index("run_nonce", "run", ["nonce", "opened_at"], unique=False)
    op.alter_column("entrant", "deleted_runs_usd", new_column_name="spent_usd")
    connection = op.get_bind()
    for name, usage in connection.execute(_CHARGED).all():
        if usage and usage["cost_usd"]:
            connection.execute(_CHARGE, {"name": name, "cost": usage["cost_usd"]})
