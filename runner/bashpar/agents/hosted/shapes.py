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


@dataclass(frozen=True)
class BuildEvent:
    """One line of a build's progress. The last has the agent, or the refusal's status and body."""

    output: str = ""
    agent: AgentView | None = None
    status: int | None = None
    problem: str | None = None


@dataclass(frozen=True)
class ShellCommand:
    command: str = ""


@dataclass(frozen=True)
class ShellReply:
    shell: str
    """The id under which the next command is sent."""
    output: str
    exit_code: int | None
    """None if the command was killed at its time limit."""
    truncated: bool
