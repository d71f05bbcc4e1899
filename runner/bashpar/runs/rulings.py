"""An admin's ruling on a run that failed its audit. It blocks."""

import time
from dataclasses import asdict
from typing import Any

import msgspec

from bashpar.audit.papers import Papers
from bashpar.audit.record import Decision, Ruling
from bashpar.audit.report import REGRADE_CHECKS, Check, failures
from bashpar.audit.run import check_papers, check_record
from bashpar.audit.totals import follow_rulings, voided_card
from bashpar.errors import ConflictError
from bashpar.runs.core import Core
from bashpar.runs.manager import require_reason
from bashpar.runs.publisher import audit_row, own_trust, rulings_of, seal
from bashpar.runs.stored import StoredRun, record_of
from bashpar.store.tables.audit import AuditRow
from bashpar.store.tables.core import RunRow
from bashpar.wire import Scorecard


def settle(core: Core, run_id: str, decision: Decision, reason: str, admin: str) -> RunRow:
    """Publish the run under the ruling; after `recheck`, it is this manager's to audit again."""
    require_reason(reason)
    row = core.runbook.get(run_id)
    with core.database.read() as session:
        audit = audit_row(session, run_id)
    earlier, found = rulings_of(audit), msgspec.convert(audit.checks, list[Check])
    failed = failures(found)
    if decision not in (fitting := _fitting(row, audit, failed)):
        raise ConflictError(
            f"`{decision}` doesn't fit this {row.publication} run; choose from {', '.join(fitting)}"
        )
    judged = failed if decision in ("cap", "uphold") else []
    capped = {each.room or 0 for each in judged if each.recorded != "failed"}
    ruling = Ruling(
        decision=decision,
        reason=reason,
        admin=admin,
        at=int(time.time()),
        disputed=sorted({each.name for each in failed}),
        capped=sorted(capped),
        upheld=sorted({each.room or 0 for each in judged} - capped),
    )
    checks: list[Check] = []
    if decision == "recheck":
        changes = {"publication": "pending", "manager": core.manager_id}
    elif decision == "void":
        changes = _scored(voided_card(msgspec.convert(row.card, Scorecard))) | {"reason": reason}
        lost = failures(_examine(core, row, changes, [*earlier, ruling], []))
        disputed = sorted({*ruling.disputed, *(each.name for each in lost)})
        ruling = msgspec.structs.replace(ruling, disputed=disputed)
        checks = _examine(core, row, changes, [*earlier, ruling], [])
    else:
        changes = _scored(_capped_card(core, row, earlier, ruling))
        regraded = [each for each in found if each.name in REGRADE_CHECKS]
        checks = _examine(core, row, changes, [*earlier, ruling], regraded)
    if unsettled := failures(checks):
        raise ConflictError(f"the ruling would leave a check failing: {unsettled[0]}")
    return _enact(core, row, changes, [*earlier, ruling], checks)


def _fitting(row: RunRow, audit: AuditRow, failed: list[Check]) -> list[Decision]:
    if row.publication == "pending" and audit.delay:
        return ["void"]
    # A program can be written to stop working later, and then every outside audit of it fails.
    if row.publication == "published" and row.status != "void":
        return ["recheck"]
    if row.publication != "held":
        raise ConflictError(
            f"run {row.id} is {row.status} and {row.publication}, so it takes no ruling"
        )
    if not all(each.recorded for each in failed):
        return ["void", "recheck"]
    only_failures = all(each.recorded == "failed" for each in failed)
    return ["uphold" if only_failures else "cap", "void", "recheck"]


def _scored(card: Scorecard) -> dict[str, Any]:
    cleared = [room.cleared for room in card.rooms]
    return {"status": card.status, "card": asdict(card), "to_par": card.to_par, "cleared": cleared}


def _capped_card(core: Core, row: RunRow, earlier: list[Ruling], ruling: Ruling) -> Scorecard:
    papers = _papers(core, row, earlier)
    if broken := failures(check_papers(papers)):
        raise ConflictError(f"the run's evidence no longer holds: {broken[0]}")
    return papers.transcript.play.card({*papers.record.capped, *ruling.capped})


def _examine(
    core: Core, row: RunRow, changes: dict[str, Any], rulings: list[Ruling], regraded: list[Check]
) -> list[Check]:
    """Audit the run as the rulings would leave it. The re-grade that they rule on stands."""
    papers = _papers(core, RunRow(**row.model_dump() | changes), rulings)
    checks = check_papers(papers)
    if papers.sound:
        checks += [follow_rulings(papers.record, each) for each in regraded]
        checks += check_record(papers)
    return checks


def _papers(core: Core, row: RunRow, rulings: list[Ruling]) -> Papers:
    with core.database.read() as session:
        draft = record_of(core, session, row, rulings, "published")
    return Papers(StoredRun(core, row, draft, with_seed=True, lossy=True), own_trust(core, row))


def _enact(
    core: Core, row: RunRow, changes: dict[str, Any], rulings: list[Ruling], checks: list[Check]
) -> RunRow:
    with core.database.write() as session:
        audit, now = audit_row(session, row.id), session.get_one(RunRow, row.id)
        if now.publication != row.publication or len(audit.rulings) != len(rulings) - 1:
            raise ConflictError("the run was settled or audited meanwhile; look at it again")
        audit.rulings = msgspec.to_builtins(rulings)
        session.add(audit)
        now = core.runbook.change(session, row.id, **changes)
        if rulings[-1].decision == "recheck":
            audit.record, audit.signature, audit.checks = None, None, []
        else:
            seal(core, session, row.id, checks, "published")
    return now
