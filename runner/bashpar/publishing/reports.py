"""What the server's own audit found of a run, as each viewer may see it. It blocks."""

from dataclasses import dataclass

import msgspec

from bashpar.audit.report import Check
from bashpar.league.run_queries import RunQueries
from bashpar.publishing.records import audit_row
from bashpar.rules.access import Viewer, has_power
from bashpar.store.database import Database
from bashpar.store.tables.core import RunRow


@dataclass(frozen=True)
class RulingView:
    """A ruling without its rooms and checks, which a holdout seals."""

    decision: str
    reason: str
    admin: str
    at: int


@dataclass(frozen=True)
class AuditReport:
    run: str
    publication: str
    checks: list[Check]
    """Empty while the run is pending, and for a sealed holdout."""
    rulings: list[RulingView]
    delay: str | None
    """For admins and auditors: what a pending run's audit is waiting for."""


def audit_report(
    database: Database, runs: RunQueries, viewer: Viewer | None, row: RunRow
) -> AuditReport:
    audit = database.query(audit_row, row.id)
    overseer = has_power(viewer, "oversee")
    hidden = runs.refusal(viewer, "film", row)
    checks = [] if hidden else msgspec.convert(audit.checks, list[Check])
    return AuditReport(
        run=row.id,
        publication=row.publication,
        checks=checks if overseer else [*map(_public, checks)],
        rulings=msgspec.convert(audit.rulings, list[RulingView]),
        delay=audit.delay if overseer else None,
    )


def _public(check: Check) -> Check:
    """A failure's detail may quote the ledger, or a crash that names a hidden answer."""
    if check.status != "failed":
        return check
    return Check(check.name, "failed", "an admin has the details", check.subject, check.room)
