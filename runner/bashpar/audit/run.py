"""The audit of one run. The server's publisher and `bashpar audit` both make it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable

from bashpar.audit.evidence import Evidence
from bashpar.audit.papers import Papers
from bashpar.audit.regrade import regrade
from bashpar.audit.report import Check, NotMadeError
from bashpar.audit.totals import check_totals, follow_rulings
from bashpar.audit.trust import Trust
from bashpar.courses.referees import Referees
from bashpar.sandbox.backend import SandboxUnavailableError


async def audit_run(
    evidence: Evidence, trust: Trust, referees: Callable[[], Referees]
) -> AsyncGenerator[Check, None]:
    """Yield each check as it is made. The evidence's code runs only if all its papers are sound."""
    papers = Papers(evidence, trust)
    for check in await asyncio.to_thread(check_papers, papers):
        yield check
    if not papers.sound:
        return
    async for check in _regrade(papers, referees):
        yield follow_rulings(papers.record, check)
    for check in await asyncio.to_thread(check_record, papers):
        yield check


def check_papers(papers: Papers) -> list[Check]:
    return _followed(papers, list(papers.check()))


def check_record(papers: Papers) -> list[Check]:
    return _followed(papers, check_totals(papers.record, papers.transcript))


def _followed(papers: Papers, checks: Iterable[Check]) -> list[Check]:
    return [follow_rulings(papers.record, each) if papers.signed else each for each in checks]


async def _regrade(papers: Papers, referees: Callable[[], Referees]) -> AsyncIterator[Check]:
    # A void run has no score to defend, and what voided it may be the very code that would run.
    if papers.record.facts.void or not papers.transcript.visits:
        return
    if papers.disclosure.seed is None:
        yield Check("re-grade", "not made", "it needs the seed; fetch the bundle again later")
        return
    try:
        async for check in regrade(papers, papers.disclosure.seed, referees()):
            yield check
    except (SandboxUnavailableError, NotMadeError) as error:
        yield Check("re-grade", "not made", str(error))
