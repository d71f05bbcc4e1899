"""Hosted agents, their runs and logs, and the schedules of holdouts and heats."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Index
from sqlmodel import Field, SQLModel

UNFINISHED = "waiting", "open"
"""The states of a schedule that has runs yet to play."""


class AgentRow(SQLModel, table=True):
    """One version of an agent. It never changes."""

    __tablename__ = "agent"

    entrant: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    version: int = Field(primary_key=True)
    sha256: str
    manifest: dict[str, Any] = Field(sa_type=JSON)
    image: str | None
    limits: dict[str, Any] = Field(sa_type=JSON)
    source_blob: str
    built_blob: str
    blob_owner: str | None = None
    """Under which its two blobs are kept. None if they are shared."""
    layer: str | None = None
    """The hash of the layer that goes over `built_blob`. Without one, that is the whole folder."""
    stored_bytes: int
    submitted_at: float


class LayerRow(SQLModel, table=True):
    """What a build read or made. An entrant's versions share it while those inputs are the same."""

    __tablename__ = "agent_layer"

    entrant: str = Field(primary_key=True)
    sha256: str = Field(primary_key=True)
    """Of its recipe, inputs and pieces."""
    recipe: str
    """A hash of the build's command, image and limits, and of the upload's list of files."""
    inputs: dict[str, str] = Field(sa_type=JSON)
    """The hash of each uploaded file that the build touched."""
    pieces: list[str] = Field(sa_type=JSON)
    owner: str
    stored_bytes: int


class HostedRunRow(SQLModel, table=True):
    __tablename__ = "hosted_run"

    run: str = Field(primary_key=True, foreign_key="run.id")
    entrant: str = Field(index=True)
    allowance_usd: float
    """What the run holds of its entrant's budget while it is live."""
    exits: int = 0
    """How often the agent's command has ended."""
    stops: int = 0
    crashes: int = 0


class AgentLogRow(SQLModel, table=True):
    __tablename__ = "agent_log"

    run: str = Field(primary_key=True, foreign_key="run.id")
    until: int = Field(primary_key=True, sa_type=BigInteger)
    """The position in the agent's output at which this chunk ends."""
    chunk: bytes


class ScheduleRow(SQLModel, table=True):
    __tablename__ = "schedule"

    id: str = Field(primary_key=True)
    kind: str
    season: str = Field(foreign_key="season.name")
    course: str
    starts_at: float
    zone: str
    concurrency: int
    repeats: bool
    entries: list[dict[str, Any]] = Field(sa_type=JSON)
    """Each is an entrant, and the pin of their agent."""
    state: str = Field(default="open", index=True)
    """The queue plays it while it is `open`, and leaves it `done` or, if an eval, `stopped`.
    A round is `waiting` until it starts."""


class ScheduledRunRow(SQLModel, table=True):
    """The claim on one run of a schedule. It is made before the run, and fixes the run's id."""

    __tablename__ = "turn"
    __table_args__ = (
        Index("turn_open", "schedule", "closed", "number"),
        Index("turn_entry", "schedule", "entry"),
    )

    run: str = Field(primary_key=True)
    schedule: str = Field(foreign_key="schedule.id", index=True)
    entry: int
    repeat_of: str | None
    number: int
    """It orders the claims of one entry."""
    refusal: str | None = None
    """Why the run couldn't be opened."""
    refused_at: float | None = None
    allowance_usd: float | None = None
    """What its eval's budget sets aside for the run."""
    closed: bool = False
    """Its entry is over and audited, so the queue reads it no more."""
