"""Entrants, their standings, and the admins' log. Codes and tokens are stored only as hashes."""

from sqlalchemy import BigInteger, Index
from sqlmodel import Field, SQLModel


class EntrantRow(SQLModel, table=True):
    __tablename__ = "entrant"

    name: str = Field(primary_key=True)
    folded_name: str = Field(unique=True)
    """Without case or styling, so that no one can join under a look-alike of a name."""
    role: str
    tier: str
    joined_at: float
    revision: int = 0
    """Goes up when a token is revoked or means something new, which other managers look for."""
    spent_usd: float = 0
    """What their hosted runs have spent of their budget, deleted runs too."""


class PracticeTotalRow(SQLModel, table=True):
    """Kept up as runs open, end and are deleted, so that a quota's check reads none of them."""

    __tablename__ = "practice_total"

    entrant: str = Field(primary_key=True)
    runs: int = 0
    stored_bytes: int = Field(default=0, sa_type=BigInteger)
    """Of those that have ended."""


class DeletionRow(SQLModel, table=True):
    """A deleted run or agent whose ledger and blobs have yet to be removed."""

    __tablename__ = "deletion"

    owner: str = Field(primary_key=True)
    entrant: str
    stored_bytes: int = Field(sa_type=BigInteger)


class InviteRow(SQLModel, table=True):
    __tablename__ = "invite"

    folded_name: str = Field(primary_key=True)
    code_sha256: str = Field(unique=True)
    name: str
    role: str
    tier: str
    expires_at: float


class TokenRow(SQLModel, table=True):
    __tablename__ = "token"

    token_sha256: str = Field(primary_key=True)
    entrant: str = Field(foreign_key="entrant.name", index=True)


class StandingRow(SQLModel, table=True):
    """Derived from the entrant's runs, in the transaction that changes them."""

    __tablename__ = "standing"
    __table_args__ = (Index("standing_revision", "season", "course", "revision"),)

    season: str = Field(primary_key=True, foreign_key="season.name")
    course: str = Field(primary_key=True)
    entrant: str = Field(primary_key=True)
    standing: bytes
    """As JSON; null until a run is published."""
    revision: int
    """The highest on a course tells whether its boards have changed."""


class AdminActionRow(SQLModel, table=True):
    __tablename__ = "admin_action"

    id: int | None = Field(default=None, primary_key=True)
    at: float
    admin: str
    action: str
    details: str
    outcome: str
    """`accepted`, a refusal with its reason, or `unfinished`."""
