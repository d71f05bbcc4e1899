"""What one viewer may know of a run. Clients import this too, so it stays light."""

from dataclasses import dataclass, field
from typing import Any

from bashpar.rules.access import Part
from bashpar.rules.confirmation import Confirmation
from bashpar.wire import Scorecard

SEALED = "sealed"
"""Stands for how a holdout run ended."""


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    id: str
    season: str
    format: str
    course: str
    mode: str
    entrant: str
    number: int
    agent: dict[str, Any] | None
    """The hosted agent that played it."""
    room: str | None = None
    """The one room that it played alone."""
    dials: dict[str, int] | None = None
    """Those of that room that differ from the season's."""
    opened_at: float
    status: str
    publication: str
    to_par: int | None
    """With `card`, after the season's rulings."""
    recorded_to_par: int | None = None
    """Before them, as the run's record has it."""
    corrected_by: list[int] = field(default_factory=list)
    """The numbers of the amendments and withdrawals that it was scored again under."""
    struck: int | None = None
    """The number of the ruling that keeps it off the ranks."""
    head: str
    repeat_of: str | None
    repeated_by: str | None
    confirmation: Confirmation | None
    """Only a published run that can rank has one."""
    visible: list[Part]
    """The parts of the run that the viewer may see. Each field below is None unless they may."""
    ended_at: float | None = None
    seconds: float | None = None
    card: Scorecard | None = None
    result: dict[str, Any] | None = None
    usage: dict[str, Any] | None = None
    tokens: int | None = None
    reported_tokens: int | None = None
    cost_usd: float | None = None
    outage: bool | None = None
    abandoned: bool | None = None
    reason: str | None = None
    """Why it ended. A void run's is public."""
    seed: str | None = None
    """For a practice run, the name that the entrant gave it."""
    notice: str | None = None
    """For admins and auditors: how a room's own code failed."""
