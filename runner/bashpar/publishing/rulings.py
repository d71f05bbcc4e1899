"""Rulings on a run that failed its audit: an admin's, and the server's own. They block."""

import time

import msgspec

from bashpar.audit.record import AUTOMATIC, Decision, Ruling, capped_rooms, in_force
from bashpar.audit.report import REGRADE_CHECKS, Check, failures
from bashpar.audit.run import check_documents, check_record
from bashpar.audit.totals import follow_rulings, voided_card
from bashpar.errors import ConflictError
from bashpar.league.run_queries import get_run
from bashpar.league.run_table import RunTable, as_ruled
from bashpar.publishing.records import Records, audit_row, rulings_of
from bashpar.rules.entries import require_reason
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


class Rulings:
    def __init__(self, records: Records, run_table: RunTable, manager_id: str) -> None:
        self._records, self._run_table, self._manager_id = records, run_table, manager_id

    def rule_automatically(self, row: RunRow, found: list[Check]) -> None:
        """Publish a pending run whose failed checks are the entrant's own."""
        earlier, decision = self._records.rulings(row.id), _consequence(failures(found))
        ruling = _ruling(found, decision, _AUTOMATIC_REASONS[decision], AUTOMATIC)
        self._rule(row, earlier, found, ruling)

    def settle(self, run_id: str, decision: Decision, reason: str, admin: str) -> RunRow:
        """Publish the run under the ruling; after `recheck`, this manager is to audit it again."""
        require_reason(reason)
        row, earlier, found = self._disputed(run_id, decision)
        return self._rule(row, earlier, found, _ruling(found, decision, reason, admin))

    def foresee(self, run_id: str, decision: Decision) -> Scorecard | None:
        """Return the card that `settle` would publish; None if the run would be audited again."""
        row, earlier, found = self._disputed(run_id, decision)
        if decision == "void":
            return voided_card(row.scorecard)
        ruling = _ruling(found, decision, "", "")
        return None if decision == "recheck" else self._capped_card(row, earlier, ruling)

    def _disputed(
        self, run_id: str, decision: Decision
    ) -> tuple[RunRow, list[Ruling], list[Check]]:
        with self._records.database.read() as session:
            row, audit = get_run(session, run_id), audit_row(session, run_id)
        found = msgspec.convert(audit.checks, list[Check])
        if decision not in (fitting := _fitting(row, audit, failures(found))):
            choices = ", ".join(fitting)
            raise ConflictError(
                f"`{decision}` doesn't fit this {row.publication} run; choose from {choices}"
            )
        return row, rulings_of(audit), found

    def _rule(self, row: RunRow, earlier: list[Ruling], found: list[Check], new: Ruling) -> RunRow:
        decision, rulings, card, checks = new.decision, [*earlier, new], None, []
        end_reason = new.reason if decision == "void" else row.reason
        if decision == "void":
            card = voided_card(row.scorecard)
            lost = failures(self._examine(as_ruled(row, card, end_reason), rulings, []))
            disputed = sorted({*new.disputed, *(each.name for each in lost)})
            rulings[-1] = msgspec.structs.replace(new, disputed=disputed)
        elif decision != "recheck" or capped_rooms(earlier) != capped_rooms(rulings):
            card = self._capped_card(row, earlier, new)
        if card and decision != "recheck":
            standing = [] if decision == "void" else found
            regraded = [each for each in standing if each.name in REGRADE_CHECKS]
            checks = self._examine(as_ruled(row, card, end_reason), rulings, regraded)
        if unsettled := failures(checks):
            raise ConflictError(f"the ruling would leave a check failing: {unsettled[0]}")
        with self._records.database.write() as session:
            audit, now = audit_row(session, row.id), get_run(session, row.id)
            if now.publication != row.publication or len(audit.rulings) != len(earlier):
                raise ConflictError("the run was settled or audited meanwhile; look at it again")
            audit.rulings = msgspec.to_builtins(rulings)
            session.add(audit)
            if card:
                self._run_table.rule(session, row.id, card, end_reason)
            if decision == "recheck":
                self._run_table.reopen(session, row.id, self._manager_id)
                audit.record, audit.signature, audit.checks = None, None, []
            else:
                self._records.store(session, self._run_table.publish(session, row.id), checks)
        return now

    def _capped_card(self, row: RunRow, earlier: list[Ruling], ruling: Ruling) -> Scorecard:
        documents = self._records.draft(row, earlier, lossy=True)
        if broken := failures(check_documents(documents)):
            raise ConflictError(f"the run's evidence no longer holds: {broken[0]}")
        return documents.transcript.play.card(capped_rooms([*earlier, ruling]))

    def _examine(self, row: RunRow, rulings: list[Ruling], regraded: list[Check]) -> list[Check]:
        """Audit the run as the rulings would leave it. The re-grade that they rule on stands."""
        documents = self._records.draft(row, rulings, lossy=True)
        checks = check_documents(documents)
        if documents.sound:
            checks += [follow_rulings(documents.record, each) for each in regraded]
            checks += check_record(documents)
        return checks


def _ruling(found: list[Check], decision: Decision, reason: str, admin: str) -> Ruling:
    failed = failures(found)
    judged = failed if decision in ("cap", "uphold") else []
    capped = {each.room or 0 for each in judged if each.recorded != "failed"}
    return Ruling(
        decision=decision,
        reason=reason,
        admin=admin,
        at=int(time.time()),
        disputed=sorted({each.name for each in failed}),
        capped=sorted(capped),
        upheld=sorted({each.room or 0 for each in judged} - capped),
    )


def _fitting(row: RunRow, audit: AuditRow, failed: list[Check]) -> list[Decision]:
    if row.publication == "pending" and audit.delay:
        return ["void"]
    # A published run can be rechecked, since its program may have been written to fail later.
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
