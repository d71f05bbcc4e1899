"""What each entrant keeps on our disk, and their deleting of it. Every function blocks.

Ranked and holdout runs are the league's record, so they are neither counted nor deleted.
"""

from sqlmodel import Session, col, delete, func, select

from bashpar.errors import ConflictError, ForbiddenError, NotFoundError
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.ledger_reader import stored_bytes
from bashpar.store.tables.agents import AgentLogRow, AgentRow, HostedRunRow, ScheduleRow
from bashpar.store.tables.audit import AuditRow
from bashpar.store.tables.core import LedgerRow, RunRow
from bashpar.store.tables.league import DeletionRow, EntrantRow
from bashpar.store.tables.worlds import LateCostRow
from bashpar.wire import DiskUsage

RUN_BYTES = 10_000
"""What a run is counted at for its row, its signed record and its audit's report."""
HOW_TO_FREE = "`bashpar runs delete` and `bashpar agent delete` free it, or an admin can raise it"
_ENTRIES_AT_ONCE = 100


def usage(session: Session, entrant: str, quota_mb: float) -> DiskUsage:
    practice = RunRow.entrant == entrant, RunRow.mode == "practice"
    totals = select(func.count(), func.sum(RunRow.stored_bytes)).where(*practice)
    runs, ended = session.exec(totals).one()
    live = select(RunRow.id).where(
        RunRow.publication == "pending",
        RunRow.status == "live",
        col(RunRow.entrant) + "" == entrant,  # Keeps the planner on the live runs.
        RunRow.mode == "practice",
    )
    in_play = sum(stored_bytes(session, run) for run in session.exec(live).all())
    agents, deleting = (
        int(session.scalar(select(func.sum(row.stored_bytes)).where(row.entrant == entrant)) or 0)
        for row in (AgentRow, DeletionRow)
    )
    in_runs = runs * RUN_BYTES + int(ended or 0) + in_play
    return DiskUsage(int(quota_mb * 1e6), in_runs + agents + deleting, runs, in_runs, agents)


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


def delete_run(database: Database, run_id: str, entrant: str) -> None:
    with database.write() as session:
        run = session.get(RunRow, run_id)
        if run is None:
            raise NotFoundError(f"there is no run {run_id[:60]!r}")
        require_deletable(run, entrant)
        if run.publication == "pending":
            raise ConflictError(f"{run.id} is being audited; delete it afterwards")
        _discard_run(session, run)


def delete_agent(database: Database, entrant: str, name: str, version: int) -> None:
    """Refuse a version that a run or a schedule names, so that every name keeps its meaning."""
    pin = col(RunRow.agent)
    played = select(RunRow.id, RunRow.mode).where(
        RunRow.entrant == entrant,
        pin["name"].as_string() == name,
        pin["version"].as_integer() == version,
    )
    with database.write() as session:
        agent = session.get(AgentRow, (entrant, name, version))
        if agent is None:
            raise NotFoundError(f"you have no agent {name}@{version}")
        if run := session.exec(played.order_by(col(RunRow.mode) == "practice").limit(1)).first():
            fix = "delete that first" if run[1] == "practice" else "it stays on record"
            raise ConflictError(f"{name}@{version} played the {run[1]} run {run[0]}; {fix}")
        for schedule in session.exec(select(ScheduleRow).filter_by(state="open")):
            pins = [each["agent"] for each in schedule.entries if each["entrant"] == entrant]
            if any((each["name"], each["version"]) == (name, version) for each in pins):
                raise ConflictError(f"{name}@{version} is entered in the schedule {schedule.id}")
        _discard_agent(session, agent)


def purge(database: Database, blobs: Blobs) -> None:
    """Remove the ledgers and blobs of what has been deleted. Any manager may, at any time."""
    with database.read() as session:
        owners = session.exec(select(DeletionRow.owner)).all()
    for owner in owners:
        own = col(LedgerRow.run) == owner
        some = select(LedgerRow.seq).where(own).order_by(col(LedgerRow.seq)).limit(_ENTRIES_AT_ONCE)
        removed = True
        # In short transactions, since every live run's calls wait behind each.
        while removed:
            with database.write() as session:
                batch = delete(LedgerRow).where(own, col(LedgerRow.seq).in_(some))
                removed = session.exec(batch).rowcount > 0
        blobs.remove(owner)
        with database.write() as session:
            session.exec(delete(DeletionRow).where(col(DeletionRow.owner) == owner))


def blob_owners(session: Session) -> set[str]:
    runs = session.exec(select(RunRow.id).filter_by(mode="practice")).all()
    return {*runs, *filter(None, session.exec(select(AgentRow.blob_owner)))}


def discard(session: Session, owners: list[str]) -> None:
    """Delete again, in a restored backup, what was deleted while that was being made."""
    for owner in owners:
        if run := session.get(RunRow, owner):
            _discard_run(session, run)
        for agent in session.exec(select(AgentRow).filter_by(blob_owner=owner)).all():
            _discard_agent(session, agent)
    session.flush()


def _discard_run(session: Session, run: RunRow) -> None:
    if run.usage and run.status != "void" and session.get(HostedRunRow, run.id):
        session.get_one(EntrantRow, run.entrant).deleted_runs_usd += run.usage["cost_usd"] or 0
    for table in AgentLogRow, AuditRow, HostedRunRow, LateCostRow:
        session.exec(delete(table).where(col(table.run) == run.id))
    session.delete(run)
    session.add(DeletionRow(owner=run.id, entrant=run.entrant, stored_bytes=run.stored_bytes))


def _discard_agent(session: Session, agent: AgentRow) -> None:
    session.delete(agent)
    if owner := agent.blob_owner:
        session.add(
            DeletionRow(owner=owner, entrant=agent.entrant, stored_bytes=agent.stored_bytes)
        )
