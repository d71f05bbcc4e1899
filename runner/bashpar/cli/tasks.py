"""`bashpar room list` and `room check`, for a folder of Harbor tasks."""

import time
from dataclasses import dataclass
from pathlib import Path

from bashpar.cli.output import print_result, say
from bashpar.errors import InvalidError
from bashpar.formats.harbor.course import SUBMIT
from bashpar.formats.harbor.engine import Engine
from bashpar.formats.harbor.proof_cache import ProofCache
from bashpar.formats.harbor.sending import digests_of, find_tasks
from bashpar.formats.harbor.task import Task, read_tasks
from bashpar.offline_audit import own_referees
from bashpar.packages import Packages
from bashpar.settings import load_settings
from bashpar.store.blobs import open_blobs
from bashpar.tables import Table, printable


@dataclass(frozen=True)
class _Listing:
    name: str
    refused: str | None = None
    goal: str | None = None
    has_solution: bool | None = None
    separate_verifier: bool | None = None
    time_limit_s: float | None = None


@dataclass(frozen=True)
class TaskReport:
    room: str
    passed: bool
    """An unproven task passes: nothing is known against it."""
    status: str
    carry: str | None
    seconds: float
    detail: str
    problems: list[str]


def list_tasks(pack: Path, names: list[str], as_json: bool) -> None:
    found = []
    for name, task in read_tasks(find_tasks([pack], names)):
        if isinstance(task, InvalidError):
            found.append(_Listing(name, str(task)))
            continue
        config, solved = task.config, "solve.sh" in task.solution
        facts = solved, config.verifier.is_separate, config.agent.timeout_sec
        found.append(_Listing(name, None, SUBMIT.name, *facts))
    rows = [
        (
            each.name,
            "yes" if each.has_solution else "no",
            "separate" if each.separate_verifier else "the room's image",
            f"{each.time_limit_s:g} s" if each.time_limit_s else "none",
        )
        for each in found
        if not each.refused
    ]
    table = Table(("room", "solution", "verifier", "time limit"), rows)
    refusals = [f"refused: {printable(each.refused)}" for each in found if each.refused]
    print_result(found, [table, *refusals], as_json)


async def check_tasks(pack: Path, names: list[str], quiet: bool) -> list[TaskReport]:
    """Each proof is made afresh, and kept in the data folder for the next freeze."""
    settings, folders, reports = load_settings(), find_tasks([pack], names), []
    blobs = open_blobs(settings.home, settings.blob_url)
    packages = Packages(blobs)
    try:
        async with own_referees(settings, "room-check") as referees:
            proofs = ProofCache(settings.home, Engine(referees().sandboxes, blobs, packages))
            for name, task in read_tasks(folders):
                reports.append(report := await _check(proofs, name, task))
                if not quiet:
                    say(_line(report))
    finally:
        await packages.close()
    return reports


async def _check(proofs: ProofCache, name: str, task: Task | InvalidError) -> TaskReport:
    if isinstance(task, InvalidError):
        return TaskReport(name, False, "refused", None, 0, str(task), [str(task)])
    started = time.monotonic()
    proof = await proofs.prove(task, digests_of(task))
    passed, seconds = proof.status in ("proven", "unproven"), round(time.monotonic() - started, 1)
    carry, problems = proof.pin.carry if proof.pin else None, [] if passed else [proof.detail]
    return TaskReport(name, passed, proof.status, carry, seconds, proof.detail, problems)


def _line(report: TaskReport) -> str:
    detail = report.detail.removeprefix(f"{report.room}: ").replace("\n", "\n  ")
    carry = f" (carries {report.carry})" if report.carry else ""
    return f"{report.room}: {report.status}{carry}: {detail}"
