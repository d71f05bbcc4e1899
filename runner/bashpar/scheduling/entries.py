"""Finds the agent that each entry of a holdout or heat stands for. It blocks."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlmodel import Session, col, select

from bashpar.agents.hosted import harnesses, nominations, versions
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.errors import (
    BashparError,
    BusyError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    UnavailableError,
)
from bashpar.files import suggest
from bashpar.store.database import Database
from bashpar.store.tables.agents import UNFINISHED, AgentRow, ScheduleRow
from bashpar.store.tables.league import EntrantRow, TokenRow
from bashpar.store.tables.rounds import RoundRow

MAX_ENTRIES = 1000


@dataclass
class Lineup:
    agents: list[AgentRow] = field(default_factory=list)
    mistakes: list[tuple[str, str]] = field(default_factory=list)
    """Each entry that can't play, with the reason."""

    def require_whole(self, *, or_some: bool) -> list[AgentRow]:
        """Report every mistake, so that the admin can mend them all at once."""
        if self.mistakes and not (or_some and self.agents):
            raise InvalidError("\n".join(f"{entry}: {why}" for entry, why in self.mistakes[:20]))
        if not self.agents:
            raise _wrong_count()
        return self.agents


def entrant_of(entry: str) -> str:
    return entry.partition("/")[0]


def eligible_entrants(session: Session) -> dict[str, bool]:
    """By name, whether each entrant who has an agent still holds a token."""
    holds_token = col(EntrantRow.name).in_(select(TokenRow.entrant))
    query = select(EntrantRow.name, holds_token).where(EntrantRow.role == "entrant")
    query = query.where(col(EntrantRow.name).in_(select(AgentRow.entrant)))
    return dict(session.exec(query.order_by(col(EntrantRow.name))).all())


def line_up(database: Database, home: Path, named: list[str], *, holdout: bool) -> Lineup:
    """With none named, everyone is entered who has an agent and isn't revoked."""
    if len(named) > MAX_ENTRIES:
        raise _wrong_count()
    eligible = database.query(eligible_entrants)
    lineup, entered = Lineup(), set[object]()
    for entry in named or filter(eligible.get, eligible):
        try:
            agent = _agent_for(database, entry, eligible)
            harnesses.api_for(AgentManifest.model_validate(agent.manifest), home, holdout=holdout)
            key = agent.entrant if holdout else (agent.entrant, agent.name, agent.version)
            if key in entered:
                raise InvalidError("entered twice")
            if len(entered) == MAX_ENTRIES:
                raise _wrong_count()
        except (BusyError, UnavailableError):
            raise
        except BashparError as error:
            lineup.mistakes.append((entry[:100], str(error)))
        else:
            entered.add(key)
            lineup.agents.append(agent)
    return lineup


def refuse_double(session: Session, new: ScheduleRow, named: list[str] | None = None) -> None:
    """A command that is typed or sent again must not have everyone play again.

    A round has pinned no agents yet, so it is known by whom it names.
    """
    alike = select(ScheduleRow, RoundRow).filter_by(season=new.season, course=new.course)
    alike = alike.where(ScheduleRow.kind == new.kind, col(ScheduleRow.state).in_(UNFINISHED))
    for other, its_round in session.exec(alike.outerjoin(RoundRow)):
        same = its_round.named == named if its_round else other.entries == new.entries
        if same and abs(other.starts_at - new.starts_at) < 60:
            raise ConflictError(f"these agents are scheduled for that time already, as {other.id}")


def _agent_for(database: Database, entry: str, eligible: dict[str, bool]) -> AgentRow:
    entrant, _, reference = entry.partition("/")
    if entrant not in eligible:
        fix = suggest(entrant, list(eligible)[:50], "none has yet")
        raise NotFoundError(f"no entrant of this name has submitted an agent; {fix}")
    if not eligible[entrant]:
        raise ForbiddenError("their token is revoked, and they haven't rejoined")
    if reference:
        return versions.find_agent(database, entrant, reference)
    return nominations.nominee(database, entrant)


def _wrong_count() -> InvalidError:
    return InvalidError(f"a schedule needs 1 to {MAX_ENTRIES} entrants who submitted an agent")
