"""A season's rulings, and the amendments that are on their way to becoming one."""

from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel


class SeasonRulingRow(SQLModel, table=True):
    __tablename__ = "season_ruling"

    season: str = Field(primary_key=True, foreign_key="season.name")
    number: int = Field(primary_key=True)
    body: bytes
    signature: str


class AmendmentRow(SQLModel, table=True):
    __tablename__ = "amendment"

    id: str = Field(primary_key=True)
    season: str = Field(foreign_key="season.name")
    course: str
    rooms: list[int] = Field(sa_type=JSON)
    sources_sha256: str
    reason: str
    admin: str
    proposed_at: float
    confirmed: bool
    state: str = "open"
    """Then `in force`, `failed` or `cancelled`."""
    problem: str | None = None
    ruling: int | None = None
    changes: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """With `ruling`, there once it is in force."""


class RejudgmentRow(SQLModel, table=True):
    """What an amendment's referee made of one run. It changes nothing until that is in force."""

    __tablename__ = "rejudgment"

    amendment: str = Field(primary_key=True, foreign_key="amendment.id")
    run: str = Field(primary_key=True, foreign_key="run.id")
    rooms: list[dict[str, Any]] = Field(sa_type=JSON)
