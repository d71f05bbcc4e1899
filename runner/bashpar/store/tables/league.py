"""Entrants, their invites and their tokens. Codes and tokens are stored only as hashes."""

from sqlmodel import Field, SQLModel


class EntrantRow(SQLModel, table=True):
    __tablename__ = "entrant"

    name: str = Field(primary_key=True)
    role: str
    tier: str
    joined_at: float


class InviteRow(SQLModel, table=True):
    __tablename__ = "invite"

    code_sha256: str = Field(primary_key=True)
    name: str
    role: str
    tier: str
    expires_at: float


class TokenRow(SQLModel, table=True):
    __tablename__ = "token"

    token_sha256: str = Field(primary_key=True)
    entrant: str = Field(foreign_key="entrant.name", index=True)
