"""What each entrant keeps on our disk, and their deleting of it. Every function blocks.

Ranked and holdout runs are the league's record, so they are neither counted nor deleted.
"""

from sqlmodel import Session, col, delete, func, select

from bashpar.errors import ConflictError, ForbiddenError, NotFoundError
from bashpar.league.run_queries import live_runs, played_by, practice_ids
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.ledger_reader import stored_bytes
from bashpar.store.tables.agents import AgentLogRow, AgentRow, LayerRow, ScheduleRow
from bashpar.store.tables.core import LedgerRow, RunRow
from bashpar.store.tables.league import DeletionRow, PracticeTotalRow
from bashpar.store.tables.rounds import NominationRow
from bashpar.store.tables.search import SearchBacklogRow, SearchSegmentRow
from bashpar.wire import DiskUsage

RUN_BYTES = 10_000
"""What a run is counted at for its row, its signed record and its audit's report."""
HOW_TO_FREE = "`bashpar runs delete` and `bashpar agent delete` free it, or an admin can raise it"
_ENTRIES_AT_ONCE = 100


def usage(session: Session, entrant: str, quota_mb: float) -> DiskUsage:
    total = _practice_total(session, entrant)
    runs, ended = total.runs, total.stored_bytes
    live = live_runs(session, entrant=entrant, mode="practice")
    in_play = sum(stored_bytes(session, run.id) for run in live)
    code, layers, deleting = (
        int(session.scalar(select(func.sum(row.stored_bytes)).where(row.entrant == entrant)) or 0)
        for row in (AgentRow, LayerRow, DeletionRow)
    )
    agents, in_runs = code + layers, runs * RUN_BYTES + ended + in_play
    return DiskUsage(int(quota_mb * 1e6), in_runs + agents + deleting, runs, in_runs, agents)


def count_practice(session: Session, run: RunRow, *, runs: int = 0, stored_bytes: int = 0) -> None:
    """Add to the totals of a practice run's entrant, in the write that changes the run."""
    if run.mode == "practice":
        session.add(total := _practice_total(session, run.entrant))
        total.runs, total.stored_bytes = total.runs + runs, total.stored_bytes + stored_bytes


def _practice_total(session: Session, entrant: str) -> PracticeTotalRow:
    return session.get(PracticeTotalRow, entrant) or PracticeTotalRow(entrant=entrant)


def final_bytes(session: Session, run_id: str) -> int:
    """Return what an ended run holds: its ledger, its blobs and its agent's log."""
    log = select(func.sum(func.length(AgentLogRow.chunk))).where(AgentLogRow.run == run_id)
    return stored_bytes(session, run_id) + int(session.exec(log).one() or 0)


def require_deletable(run: RunRow, entrant: str) -> None:
    if run.entrant != entrant:
        raise ForbiddenError("this is another entrant's run")
    if run.mode != "practice":
        raise ConflictError(f"{run.id} is a {run.mode} run, and only practice can be deleted")
    if run.status == "live":
        raise ConflictError(f"{run.id} is live; finish it or give it up first")


def delete_agent(database: Database, entrant: str, name: str, version: int) -> None:
    """Refuse a version that a run or a schedule names, so that every name keeps its meaning."""
    with database.write() as session:
        agent = session.get(AgentRow, (entrant, name, version))
        if agent is None:
            raise NotFoundError(f"you have no agent {name}@{version}")
        if run := played_by(session, entrant, name, version):
            fix = "delete that first" if run.mode == "practice" else "it stays on record"
            raise ConflictError(f"{name}@{version} played the {run.mode} run {run.id}; {fix}")
        for schedule in session.exec(select(ScheduleRow).filter_by(state="open")):
            pins = [each["agent"] for each in schedule.entries if each["entrant"] == entrant]
            if any((each["name"], each["version"]) == (name, version) for each in pins):
                raise ConflictError(f"{name}@{version} is entered in the schedule {schedule.id}")
        if _is_nominated(session, agent):
            raise ConflictError(
                f"{name}@{version} is your nominee; `bashpar agent nominate` another"
            )
        _discard_agent(session, agent)


def _is_nominated(session: Session, agent: AgentRow) -> bool:
    """Tell whether its entrant's nomination would name nothing without this version."""
    nomination = session.get(NominationRow, agent.entrant)
    if nomination is None or nomination.name != agent.name:
        return False
    versions = select(AgentRow.version).filter_by(entrant=agent.entrant, name=agent.name)
    return nomination.version == agent.version or len(session.exec(versions.limit(2)).all()) == 1


def purge(database: Database, blobs: Blobs) -> None:
    """Remove the ledgers and blobs of what has been deleted. Any manager may, at any time."""
    for owner in database.all(select(DeletionRow.owner)):
        own = col(LedgerRow.run) == owner
        some = select(LedgerRow.seq).where(own).order_by(col(LedgerRow.seq)).limit(_ENTRIES_AT_ONCE)
        removed = True
        # Delete in short transactions, because the calls of live runs wait behind each one.
        while removed:
            with database.write() as session:
                batch = delete(LedgerRow).where(own, col(LedgerRow.seq).in_(some))
                removed = session.exec(batch).rowcount > 0
        blobs.remove(owner)
        with database.write() as session:
            for table in SearchBacklogRow, SearchSegmentRow:
                session.exec(delete(table).where(col(table.run) == owner))
            session.exec(delete(DeletionRow).where(col(DeletionRow.owner) == owner))


def blob_owners(session: Session) -> set[str]:
    agents = (session.exec(select(owner)).all() for owner in (AgentRow.blob_owner, LayerRow.owner))
    return {*practice_ids(session), *(owner for each in agents for owner in each if owner)}


def discard_agent_owning(session: Session, blob_owner: str) -> None:
    for agent in session.exec(select(AgentRow).filter_by(blob_owner=blob_owner)).all():
        _discard_agent(session, agent)


def _discard_agent(session: Session, agent: AgentRow) -> None:
    session.delete(agent)
    if owner := agent.blob_owner:
        session.add(
            DeletionRow(owner=owner, entrant=agent.entrant, stored_bytes=agent.stored_bytes)
        )
    sharers = select(AgentRow.name).filter_by(entrant=agent.entrant, layer=agent.layer)
    if agent.layer and session.exec(sharers.limit(1)).first() is None:
        layer = session.get_one(LayerRow, (agent.entrant, agent.layer))
        session.delete(layer)
        session.add(
            DeletionRow(owner=layer.owner, entrant=layer.entrant, stored_bytes=layer.stored_bytes)
        )
