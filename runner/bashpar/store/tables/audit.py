"""What the server's own audit made of each run that has ended."""

from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel


class AuditRow(SQLModel, table=True):
    __tablename__ = "audit"

    run: str = Field(primary_key=True, foreign_key="run.id")
    record: bytes | None = None
    signature: str | None = None
    """With `record`, there once the run is published or held."""
    checks: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    rulings: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    delay: str | None = None
    """What a pending run's audit is waiting for."""
