"""Agents and their logs as the API gives them. Clients import this: keep it light."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AgentView:
    entrant: str
    name: str
    version: int
    sha256: str
    harness: str
    model: str | None
    effort: str | None
    submitted_at: float


@dataclass(frozen=True)
class LogPage:
    text: str
    dropped: int
    """How many bytes before the text are no longer kept."""
    next: int
    """The offset at which to read on."""
