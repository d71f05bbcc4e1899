"""What the API and its clients exchange about world tasks."""

from dataclasses import dataclass

from bashpar.rules.figures import TaskRow, Trial
from bashpar.rules.world_result import Ranking


@dataclass(frozen=True)
class TaskSummary:
    name: str
    title: str
    goal: str
    goal_in_words: str
    time_limit_seconds: float
    hardcore: bool
    ranking: Ranking
    server: str


@dataclass(frozen=True)
class Attempt:
    run: str
    entrant: str
    status: str
    trial: Trial


@dataclass(frozen=True)
class TaskFigures:
    task: TaskSummary
    rows: list[TaskRow]
    attempts: list[Attempt]
    """The runs behind the rows, oldest first."""


@dataclass(frozen=True)
class Assignment:
    server: str
    name: str
    entrant: str
    season: str
    task: str
    run: str | None
    """None while the character waits for its run."""
