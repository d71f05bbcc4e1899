"""Characters on real game servers, and costs that were worked out after their runs."""

from sqlmodel import Field, SQLModel


class CharacterRow(SQLModel, table=True):
    """A character that waits for an entrant's next run of a task, or has been given to that run."""

    __tablename__ = "game_character"

    server: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    guid: str
    """As text, because the game's are unsigned and can overflow an SQL integer."""
    entrant: str = Field(index=True)
    season: str
    task: str
    login: str
    """Added to the run's brief."""
    run: str | None = Field(default=None, unique=True)
    account: str | None = None
    password: str | None = None
    """The one that its run was given, until the character is banned and the password replaced."""
    retry_at: float | None = None
    """When a manager may next try to do that."""


class LateCostRow(SQLModel, table=True):
    __tablename__ = "late_cost"

    run: str = Field(primary_key=True, foreign_key="run.id")
    cost_usd: float
