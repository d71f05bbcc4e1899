"""Keep the password of a character's run until the character has been locked out."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("game_character", sa.Column("account", sa.String(), nullable=True))
    op.add_column("game_character", sa.Column("password", sa.String(), nullable=True))
    op.add_column("game_character", sa.Column("retry_at", sa.Float(), nullable=True))
