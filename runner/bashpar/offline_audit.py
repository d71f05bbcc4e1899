"""Auditing a file on the auditor's own machine, with no server or database."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import IO

import msgspec

from bashpar.audit.archive import Archive
from bashpar.audit.bundle import LEDGER, Bundle, BundleAuditor
from bashpar.audit.export import INDEX, ExportAudit
from bashpar.audit.limits import TIME_LIMIT_S
from bashpar.audit.record import Record
from bashpar.audit.report import Check, DiffersError
from bashpar.audit.trust import Receipt, Trust
from bashpar.formats.registry import FORMATS
from bashpar.judging.referees import Referees
from bashpar.sandbox.choose import choose_backend
from bashpar.sandbox.pool import Sandboxes
from bashpar.settings import Settings


@asynccontextmanager
async def own_referees(
    settings: Settings, label: str = "audit"
) -> AsyncIterator[Callable[[], Referees]]:
    """The sandbox is chosen on first use, since most checks need none."""

    @cache
    def referees() -> Referees:
        # With the data folder's own label, a server running there would reap these containers.
        return Referees(Sandboxes(choose_backend(settings, label)))

    try:
        yield referees
    finally:
        if referees.cache_info().currsize:
            await referees().sandboxes.close()


def audit_file(
    file: IO[bytes],
    trust: Trust,
    receipts: Mapping[str, Sequence[Receipt]],
    referees: Callable[[], Referees],
    time_limit_s: float = TIME_LIMIT_S,
) -> AsyncIterator[Check]:
    """Audit a bundle or an export. `receipts` are by run, and join those in `trust`.

    The time limit is for each run, so that one slow run can't keep an export's others unchecked.
    """
    auditor = BundleAuditor(FORMATS, referees, time_limit_s)
    with suppress(DiffersError, ValueError, RecursionError):
        archive = Archive(file)
        if INDEX in archive.names and LEDGER not in archive.names:
            return ExportAudit(archive, trust, receipts, auditor).check()
        # Whatever is wrong with the record, the audit itself will name.
        run = msgspec.json.decode(Bundle(file).document("record").body, type=Record).facts.id
        trust = replace(trust, receipts=[*trust.receipts, *receipts.get(run, ())])
    return auditor.check(file, trust)
