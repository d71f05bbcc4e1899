"""Evals, and the solvers that they may enter."""

from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel


class EvalRow(SQLModel, table=True):
    """The rest of a schedule whose kind is `eval`. That schedule's entries are the agents."""

    __tablename__ = "eval"

    id: str = Field(primary_key=True, foreign_key="schedule.id")
    entrant: str = Field(index=True)
    fingerprint: str
    """Equal for evals that play the same."""
    rooms: list[dict[str, Any]] = Field(sa_type=JSON)
    """Each has a name, a course, and `alone` as a run has."""
    seeds: str
    repeats: int
    budget_usd: float | None
    reason: str | None = None
    """Why it stopped."""
    resumed_at: float
    played_before: int = 0
    """How many cells had been played when it was last resumed."""

    # These sum up the closed claims, so that neither a tick nor a look at progress reads them.
    played: int = 0
    spent_usd: float = 0
    dearest_usd: float = 0

    changes: int = Field(default=0, sa_column_kwargs={"server_default": "0"})
    """How often one of its runs has ended, been ruled on or been deleted."""


class EvalFiguresRow(SQLModel, table=True):
    """A large eval's report without its cells, as it stood at these `changes` and this state."""

    __tablename__ = "eval_figures"

    id: str = Field(primary_key=True, foreign_key="eval.id")
    changes: int
    state: str
    report: bytes


class CourseSourceRow(SQLModel, table=True):
    """An open course as its format read it, solvers included. Nothing publishes it."""

    __tablename__ = "course_source"

    season: str = Field(primary_key=True, foreign_key="season.name")
    course: str = Field(primary_key=True)
    source: bytes
