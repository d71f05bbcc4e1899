"""The audit of one run. The server's publisher and `bashpar audit` both make it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext

from bashpar.audit.documents import Documents
from bashpar.audit.limits import OverLimitError
from bashpar.audit.report import Check, NotMadeError
from bashpar.audit.totals import check_totals, follow_rulings
from bashpar.judging.referees import Referees
from bashpar.sandbox.backend import SandboxUnavailableError


async def audit_run(
    documents: Documents,
    referees: Callable[[], Referees],
    reading_turn: Callable[[], AbstractAsyncContextManager[None]] = nullcontext,
) -> AsyncGenerator[Check, None]:
    """Yield each check as it is made. The evidence's code runs only if its documents are sound."""
    try:
        async with reading_turn():
            checks = await asyncio.to_thread(check_documents, documents)
    except OverLimitError as error:
        yield Check("re-grade", "not made", f"the audit stopped before its end: {error}")
        return
    for check in checks:
        yield check
    if not documents.sound:
        return
    # A void run has no score to defend, and what voided it may be the very code that would run.
    if documents.transcript.visits and not documents.record.facts.void:
        try:
            async with aclosing(documents.examiner.regrade(documents, referees)) as regraded:
                async for check in regraded:
                    yield follow_rulings(documents.record, check)
        except (SandboxUnavailableError, NotMadeError, OverLimitError) as error:
            yield Check("re-grade", "not made", str(error))
    for check in await asyncio.to_thread(check_record, documents):
        yield check


def check_documents(documents: Documents) -> list[Check]:
    return _followed(documents, list(documents.check()))


def check_record(documents: Documents) -> list[Check]:
    return _followed(documents, check_totals(documents))


def _followed(documents: Documents, checks: Iterable[Check]) -> list[Check]:
    return [follow_rulings(documents.record, each) if documents.signed else each for each in checks]
