"""The installation, its managers, seasons, runs and ledgers. Times are seconds since the epoch."""

from typing import Any

import msgspec
from sqlalchemy import JSON, BigInteger, Index, text
from sqlmodel import Field, SQLModel

from bashpar.rules.facts import RunFacts
from bashpar.rules.usage import Usage
from bashpar.wire import Scorecard

MILESTONES = "kind IN ('open', 'room', 'verdict', 'end')"


class InstallationRow(SQLModel, table=True):
    __tablename__ = "installation"

    id: str = Field(primary_key=True)
    signing_key: str


class ManagerRow(SQLModel, table=True):
    __tablename__ = "manager"

    id: str = Field(primary_key=True)
    url: str | None
    lease_until: float


class SeasonRow(SQLModel, table=True):
    __tablename__ = "season"

    name: str = Field(primary_key=True)
    manifest: bytes
    signature: str
    definition: str
    """The season's file, from which the next season's is written."""
    frozen_at: float
    closing_at: float | None = None
    closed_at: float | None = None


class SecretRow(SQLModel, table=True):
    __tablename__ = "secret"

    season: str = Field(primary_key=True, foreign_key="season.name")
    holdout: str = Field(primary_key=True)
    """The holdout course that it seeds; empty for the season's own secret."""
    secret: str
    revealed_at: float | None = None


class RunRow(SQLModel, table=True):
    __tablename__ = "run"
    __table_args__ = (
        Index("run_serial", "season", "serial", unique=True),
        Index("run_entrant", "entrant", "season", "number"),
        Index("run_unpublished", "publication", "status"),
        Index("run_status", "season", "status"),
        Index("run_repeat", "repeat_of"),
        # Each of these gives a page of one mode's runs in order, whatever the others' number.
        Index("run_by_mode", "mode", "opened_at"),
        Index("run_by_season", "season", "mode", "opened_at"),
        Index("run_by_entrant", "entrant", "mode", "opened_at"),
        Index("run_by_agent", "agent_name", "mode", "opened_at"),
        Index("run_by_version", "agent_name", "agent_version", "mode", "opened_at"),
        Index("run_nonce", "nonce", "opened_at"),
    )

    id: str = Field(primary_key=True)
    season: str = Field(foreign_key="season.name")
    format: str
    course: str
    mode: str
    entrant: str
    number: int
    serial: int | None
    nonce: str
    seed: str
    repeat_of: str | None = None
    schedule: str | None = None
    """What opened the run in the entrant's place: a scheduled holdout or heat."""
    agent: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """The hosted agent that plays it."""
    agent_name: str | None = None
    agent_version: int | None = None
    """With `agent_name`, as in `agent`, which no index can look into."""
    alone: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """As in the ledger's opening, if it plays one room alone."""
    opened_at: float
    opened_under: int = 0
    """How many rulings the season had by then."""

    manager: str
    """Who owns the run until it is published or held."""
    epoch: int = 0
    containers: dict[str, str] = Field(default_factory=dict, sa_type=JSON)

    status: str = "live"
    reason: str | None = None
    ended_at: float | None = None
    seq: int = 0
    head: str = ""
    """With `seq`, the ledger's last entry, once the run is over."""
    card: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    result: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    to_par: int | None = None
    cleared: list[bool] = Field(default_factory=list, sa_type=JSON)
    seconds: float = 0
    usage: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    reported_usage: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    outage: bool = False
    abandoned: bool = False
    notice: str | None = None
    """For admins alone: how a room's code failed. It may hold hidden answers."""
    stored_bytes: int = Field(default=0, sa_type=BigInteger)
    """Its ledger, blobs and agent's log, once it is over."""

    publication: str = "pending"
    corrections: list[dict[str, Any]] | None = Field(default=None, sa_type=JSON)
    """What amendments and withdrawals made of a published run. The fields above stay as signed."""

    @property
    def facts(self) -> RunFacts:
        """The values that the pure rules take. Each is the attribute of its name."""
        return msgspec.convert(self, RunFacts, from_attributes=True)

    @property
    def scorecard(self) -> Scorecard:
        """Only a run that has ended has one."""
        return msgspec.convert(self.card, Scorecard)

    @property
    def tokens(self) -> int | None:
        return Usage(**self.usage).tokens if self.usage else None

    @property
    def reported_tokens(self) -> int | None:
        return Usage(**self.reported_usage).tokens if self.reported_usage else None

    @property
    def cost_usd(self) -> float | None:
        return self.usage.get("cost_usd") if self.usage else None


class LedgerRow(SQLModel, table=True):
    __tablename__ = "ledger"
    __table_args__ = (
        Index(
            "ledger_milestones",
            "run",
            "seq",
            "kind",
            sqlite_where=text(MILESTONES),
            postgresql_where=text(MILESTONES),
        ),
    )

    run: str = Field(primary_key=True)
    seq: int = Field(primary_key=True)
    kind: str
    idempotency_key: str | None
    """On a call and on its answer."""
    header: bytes
    payload: bytes | None
    """None when it is large, and so is a blob."""
    stored_bytes: int | None = Field(default=None, sa_type=BigInteger)
    """All that the run has stored so far. Being here, it is durable with no commit of its own."""
