"""Rulings on a run that failed its audit: an admin's, and the server's own. They block."""

import time
from dataclasses import asdict
from typing import Any

import msgspec

from bashpar.audit.documents import Documents
from bashpar.audit.record import AUTOMATIC, Decision, Ruling, capped_rooms, in_force
from bashpar.audit.report import REGRADE_CHECKS, Check, failures
from bashpar.audit.run import check_documents, check_record
from bashpar.audit.totals import follow_rulings, voided_card
from bashpar.errors import ConflictError
from bashpar.publishing.evidence import StoredRun, record_of
from bashpar.publishing.signing import audit_row, own_trust, rulings_of, seal
from bashpar.runs.core import Core
from bashpar.runs.manager import require_reason
from bashpar.store.tables.audit import AuditRow
from bashpar.store.tables.core import RunRow
from bashpar.wire import Scorecard

_AUTOMATIC_REASONS = {
    "cap": "a pass was reproduced in none of three re-grades, so its room scores the cap",
    "uphold": "a failed attempt was reproduced in none of three re-grades, and it stands",
}


def entrants_own(failed: list[Check]) -> bool:
    """Whether these are all checks that an entrant's program or state can make fail."""
    return bool(failed) and all(each.recorded for each in failed)


def rule_automatically(core: Core, run_id: str, found: list[Check]) -> None:
    """Publish a pending run whose failed checks are the entrant's own."""
    with core.database.read() as session:
        row, earlier = session.get_one(RunRow, run_id), rulings_of(audit_row(session, run_id))
    decision = _consequence(failures(found))
    _rule(core, row, earlier, found, decision, _AUTOMATIC_REASONS[decision], AUTOMATIC)


def settle(core: Core, run_id: str, decision: Decision, reason: str, admin: str) -> RunRow:
    """Publish the run under the ruling; after `recheck`, it is this manager's to audit again."""
    require_reason(reason)
    row = core.runbook.get(run_id)
    with core.database.read() as session:
        audit = audit_row(session, run_id)
    earlier, found = rulings_of(audit), msgspec.convert(audit.checks, list[Check])
    if decision not in (fitting := _fitting(row, audit, failures(found))):
        raise ConflictError(
            f"`{decision}` doesn't fit this {row.publication} run; choose from {', '.join(fitting)}"
        )
    return _rule(core, row, earlier, found, decision, reason, admin)


def _rule(
    core: Core,
    row: RunRow,
    earlier: list[Ruling],
    found: list[Check],
    decision: Decision,
    reason: str,
    admin: str,
) -> RunRow:
    failed = failures(found)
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
        changes: dict[str, Any] = {"publication": "pending", "manager": core.manager_id}
        if capped_rooms(earlier) != capped_rooms([*earlier, ruling]):
            changes |= _scored(_capped_card(core, row, earlier, ruling))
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
        reopens = any(each.admin == AUTOMATIC for each in in_force(rulings_of(audit)))
        return ["recheck", "void"] if reopens else ["recheck"]
    if row.publication != "held":
        raise ConflictError(
            f"run {row.id} is {row.status} and {row.publication}, so it takes no ruling"
        )
    # Only the first release held a run for checks that are the entrant's own.
    return [*([_consequence(failed)] if entrants_own(failed) else []), "void", "recheck"]


def _consequence(failed: list[Check]) -> Decision:
    return "uphold" if all(each.recorded == "failed" for each in failed) else "cap"


def _scored(card: Scorecard) -> dict[str, Any]:
    cleared = [room.cleared for room in card.rooms]
    return {"status": card.status, "card": asdict(card), "to_par": card.to_par, "cleared": cleared}


def _capped_card(core: Core, row: RunRow, earlier: list[Ruling], ruling: Ruling) -> Scorecard:
    documents = _documents(core, row, earlier)
    if broken := failures(check_documents(documents)):
        raise ConflictError(f"the run's evidence no longer holds: {broken[0]}")
    return documents.transcript.play.card(capped_rooms([*earlier, ruling]))


def _examine(
    core: Core, row: RunRow, changes: dict[str, Any], rulings: list[Ruling], regraded: list[Check]
) -> list[Check]:
    """Audit the run as the rulings would leave it. The re-grade that they rule on stands."""
    documents = _documents(core, RunRow(**row.model_dump() | changes), rulings)
    checks = check_documents(documents)
    if documents.sound:
        checks += [follow_rulings(documents.record, each) for each in regraded]
        checks += check_record(documents)
    return checks


def _documents(core: Core, row: RunRow, rulings: list[Ruling]) -> Documents:
    with core.database.read() as session:
        draft = record_of(core, session, row, rulings, "published")
    return Documents(StoredRun(core, row, draft, with_seed=True, lossy=True), own_trust(core, row))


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
