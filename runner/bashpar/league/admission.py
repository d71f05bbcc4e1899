"""Decides whether a run may open, and gives it its number and its seed."""

import secrets
import time
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlmodel import Session

from bashpar.errors import ConflictError, ForbiddenError, InvalidError, NoPlaceError, NotFoundError
from bashpar.files import suggest
from bashpar.league.boards import has_baseline
from bashpar.league.ruling_chain import corrections_of, count_rulings
from bashpar.league.run_queries import (
    find_run,
    get_run,
    live_runs,
    next_numbers,
    numbered_runs,
    repeats_of,
)
from bashpar.league.seasons import Seasons
from bashpar.rules import seeds
from bashpar.rules.entries import Alone
from bashpar.rules.evals import SOLVER
from bashpar.rules.facts import Mode
from bashpar.seasons.manifest import Manifest
from bashpar.store.tables.core import RunRow, SeasonRow, SecretRow

MAX_NONCE_CHARACTERS = 200
SOLVER_PIN = {
    "name": SOLVER,
    "version": 0,
    "harness": SOLVER,
    "sha256": None,
    "model": None,
    "effort": None,
}
"""The agent of a run that the manager plays itself, with the rooms' reference solvers."""


@dataclass(frozen=True, kw_only=True)
class Application:
    """A request for a run. A repeat takes its season, course, seed and agent from the first."""

    entrant: str
    season: str
    course: str
    mode: Mode
    nonce: str = ""
    """In practice, the seed's name. In a holdout, empty or a round's."""
    alone: Alone | None = None
    repeat_of: str | None = None
    agent: dict[str, Any] | None = None
    schedule: str | None = None
    """Set for what an admin scheduled, which no quota limits."""
    run_id: str = field(default_factory=lambda: secrets.token_hex(8))
    """A scheduler picks the id beforehand, so that it can never open the same run twice."""


@dataclass(frozen=True)
class Allowance:
    runs_left: dict[str, int]
    """By course and task. Where they share one quota, each has all that is left of it."""
    baseline_next: list[str]
    """The courses on which the entrant's next ranked run could be their baseline."""


def allowance(session: Session, manifest: Manifest, entrant: str) -> Allowance:
    """Repeats, void runs, what an admin scheduled and what a ruling gave back use up no quota."""
    ranked = numbered_runs(session, entrant, season=manifest.name, mode="ranked", repeat_of=None)
    runs = [run for run in ranked if run.status != "void"]
    used = Counter(run.course for run in runs if not run.schedule and not _given_back(run))
    rules, played = manifest.rules, {run.course for run in runs}
    offered = _offered(manifest)
    left = {
        name: max(0, rules.ranked_runs - (used[name] if rules.quota_per_course else used.total()))
        for name in offered
    }
    if rules.baseline == "first-official":
        played = {name for name in played if has_baseline(session, manifest.name, name, entrant)}
    ahead = [name for name in offered if name in manifest.courses and name not in played]
    return Allowance(left, ahead)


def _given_back(run: RunRow) -> bool:
    return any(correction.returned for correction in corrections_of(run))


def admit(
    session: Session, seasons: Seasons, application: Application, manager: str, max_live: int
) -> RunRow:
    """Return the new run's row. Call it inside a write transaction, which makes it atomic."""
    manifest = seasons.get(application.season).manifest
    if len(application.nonce) > MAX_NONCE_CHARACTERS:
        raise InvalidError(f"a seed or nonce has at most {MAX_NONCE_CHARACTERS} characters")
    if find_run(session, application.run_id):
        raise ConflictError(f"run {application.run_id} was opened already")
    if not application.schedule:
        _check_live_runs(session, application, max_live)
    columns = asdict(application)
    row = RunRow(
        id=columns.pop("run_id"),
        **columns,
        format=manifest.formats[application.course],
        number=0,
        serial=None,
        seed=seeds.practice_seed(application.course, application.nonce),
        opened_at=time.time(),
        opened_under=count_rulings(session, application.season),
        manager=manager,
    )
    if application.mode != "practice":
        row.number, row.serial = next_numbers(session, row.season, row.entrant)
        if application.repeat_of:
            _seed_repeat(session, seasons, row, application.repeat_of)
        else:
            _seed_first(session, manifest, row)
    if row.agent:
        row.agent_name, row.agent_version = row.agent.get("name"), row.agent.get("version")
    return row


def _offered(manifest: Manifest) -> list[str]:
    return [name for name in manifest.formats if name not in manifest.holdouts]


def check_course(manifest: Manifest, application: Application) -> None:
    if application.course not in manifest.formats:
        fix = suggest(application.course, _offered(manifest))
        raise NotFoundError(f"{manifest.name} has no course {application.course[:60]!r}; {fix}")
    if (application.course in manifest.holdouts) != (application.mode == "holdout"):
        raise ForbiddenError(
            "a holdout is played only by hosted agents, when an admin schedules it"
        )
    if application.mode != "practice" and not manifest.ranked:
        raise ConflictError(
            f"{manifest.name} offers only practice; an admin opens ranked play with "
            "`bashpar season freeze championship`"
        )


def _check_live_runs(session: Session, application: Application, max_live: int) -> None:
    live = live_runs(session, entrant=application.entrant, schedule=None)
    if len(live) >= max_live:
        raise NoPlaceError(
            f"you have reached the limit of {max_live} live runs; finish one or give one up"
        )
    for run in live:
        if run.mode == application.mode == "ranked":
            raise ConflictError(
                f"the limit is one ranked run at a time, and {run.id} is still live"
            )


def _seed_first(session: Session, manifest: Manifest, row: RunRow) -> None:
    # A round that has started is played out, or closing would drop its remaining seeds.
    if session.get_one(SeasonRow, row.season).closing_at and not manifest.plays_rounds(row.course):
        raise ConflictError(f"{row.season} is closed to new ranked runs")
    secret = _unrevealed_secret(session, row)
    if row.mode == "holdout":
        row.seed = seeds.holdout_seed(secret, row.course, row.nonce)
        return
    if not row.schedule and not allowance(session, manifest, row.entrant).runs_left[row.course]:
        rules = manifest.rules
        where = f"on {row.course} in {row.season}" if rules.quota_per_course else f"in {row.season}"
        raise ConflictError(f"you have used the limit of {rules.ranked_runs} ranked runs {where}")
    row.seed = seeds.ranked_seed(secret, row.course, row.entrant, row.number, row.nonce)


def _seed_repeat(session: Session, seasons: Seasons, row: RunRow, first_id: str) -> None:
    first = get_run(session, first_id)
    if first.mode != row.mode or first.repeat_of or first.status in ("live", "void"):
        raise ConflictError("only a ranked run that is over, and not void or a repeat, is repeated")
    if (first.entrant, first.season, first.course) != (row.entrant, row.season, row.course):
        raise ForbiddenError("a repeat has the entrant, season and course of the run it repeats")
    if row.agent and not first.agent:
        raise ConflictError(f"no hosted agent played {first.id}, so none can repeat it")
    if repeat := repeats_of(session, [first.id]).get(first.id):
        raise ConflictError(f"a run has one repeat, and that of {first.id} was {repeat.id}")
    _unrevealed_secret(session, row)
    repeats_end_at = seasons.repeats_end_at(session.get_one(SeasonRow, row.season))
    if row.mode == "ranked" and repeats_end_at and time.time() >= repeats_end_at:
        raise ConflictError(f"the window for repeats in {row.season} is over")
    row.seed, row.nonce, row.agent = first.seed, first.nonce, first.agent


def secret_of(session: Session, row: RunRow) -> SecretRow:
    return session.get_one(SecretRow, (row.season, row.course if row.mode == "holdout" else ""))


def _unrevealed_secret(session: Session, row: RunRow) -> str:
    secret = secret_of(session, row)
    if secret.revealed_at:
        raise ConflictError(f"{secret.holdout or row.season} is closed, and its secret is public")
    return secret.secret
