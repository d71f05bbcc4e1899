"""A holdout's rounds, and the agents that entrants nominate for them."""

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel


class RoundRow(SQLModel, table=True):
    """The rest of a schedule that plays a round. Until it starts, that schedule has no entries."""

    __tablename__ = "holdout_round"

    id: str = Field(primary_key=True, foreign_key="schedule.id")
    named: list[str] = Field(sa_type=JSON)
    """The entries as the admin gave them. With none, everyone plays."""
    recurs: str | None
    is_new: bool
    """It opens a round, even if those named could join the latest one."""
    number: int | None = None
    """Of the round that it opened or joined. None until it starts."""
    joins: bool = False
    started_at: float | None = None
    left_out: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """By entry, why it couldn't play."""


class NominationRow(SQLModel, table=True):
    __tablename__ = "nomination"

    entrant: str = Field(primary_key=True)
    name: str
    version: int | None
    """None stands for the newest."""
