"""Signs a run's record, and keeps what its audit found. Everything here blocks."""

from dataclasses import asdict

import msgspec
from sqlmodel import Session

from bashpar.audit.record import Ruling
from bashpar.audit.report import Check
from bashpar.audit.trust import Trust
from bashpar.publishing.evidence import record_of, secret_of
from bashpar.rules.facts import Publication
from bashpar.runs.core import Core
from bashpar.store.tables.audit import AuditRow
from bashpar.store.tables.core import RunRow


def audit_row(session: Session, run_id: str) -> AuditRow:
    return session.get(AuditRow, run_id) or AuditRow(run=run_id)


def rulings_of(audit: AuditRow) -> list[Ruling]:
    return msgspec.convert(audit.rulings, list[Ruling])


def own_trust(core: Core, row: RunRow) -> Trust:
    return Trust(core.signer.public_key, secret_of(core, row).secret)


def seal(
    core: Core, session: Session, run_id: str, checks: list[Check], publication: Publication
) -> None:
    """Sign the run's record and change its publication, in the caller's write transaction."""
    row = core.runbook.change(session, run_id, publication=publication)
    audit = audit_row(session, run_id)
    record = record_of(core, session, row, rulings_of(audit), publication)
    audit.record, audit.signature = record.body, record.signature
    audit.checks = [asdict(check) for check in checks if check.name != "receipts"]
    audit.delay = None
    session.add(audit)
