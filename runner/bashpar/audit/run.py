"""The audit of one run. The server's publisher and `bashpar audit` both make it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext

from bashpar.audit.evidence import Evidence
from bashpar.audit.limits import Allowance, OverLimitError
from bashpar.audit.papers import Papers
from bashpar.audit.regrade import regrade
from bashpar.audit.report import Check, NotMadeError
from bashpar.audit.totals import check_totals, follow_rulings
from bashpar.audit.trust import Trust
from bashpar.courses.referees import Referees
from bashpar.sandbox.backend import SandboxUnavailableError


async def audit_run(
    evidence: Evidence,
    trust: Trust,
    referees: Callable[[], Referees],
    allowance: Allowance | None = None,
    reading_turn: Callable[[], AbstractAsyncContextManager[None]] = nullcontext,
) -> AsyncGenerator[Check, None]:
    """Yield each check as it is made. The evidence's code runs only if all its papers are sound."""
    papers = Papers(evidence, trust, allowance)
    try:
        async with reading_turn():
            checks = await asyncio.to_thread(check_papers, papers)
    except OverLimitError as error:
        yield Check("re-grade", "not made", f"the audit stopped before its end: {error}")
        return
    for check in checks:
        yield check
    if not papers.sound:
        return
    # A void run has no score to defend, and what voided it may be the very code that would run.
    if papers.transcript.visits and not papers.record.facts.void:
        try:
            async with aclosing(regrade(papers, referees)) as regraded:
                async for check in regraded:
                    yield follow_rulings(papers.record, check)
        except (SandboxUnavailableError, NotMadeError, OverLimitError) as error:
            yield Check("re-grade", "not made", str(error))
    for check in await asyncio.to_thread(check_record, papers):
        yield check


def check_papers(papers: Papers) -> list[Check]:
    return _followed(papers, list(papers.check()))


def check_record(papers: Papers) -> list[Check]:
    return _followed(papers, check_totals(papers.record, papers.transcript))


def _followed(papers: Papers, checks: Iterable[Check]) -> list[Check]:
    return [follow_rulings(papers.record, each) if papers.signed else each for each in checks]
