"""What admins and auditors watch."""

import contextlib
import threading
from typing import Annotated

from prometheus_client import generate_latest
from pydantic import Field

from bashpar.actions.action import action
from bashpar.errors import UnavailableError
from bashpar.formats.preserved import GradeView
from bashpar.formats.registry import FORMATS
from bashpar.league import admin_log
from bashpar.league.run_queries import RunQueries, count_held
from bashpar.league.seasons import Seasons
from bashpar.publishing.publisher import Publisher
from bashpar.rules.access import Viewer
from bashpar.runs.manager import RunManager
from bashpar.runs.metrics import Metrics
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.ledger_writer import LedgerWriter
from bashpar.store.tables.league import AdminActionRow


@action("oversee")
def get_admin_log(
    database: Database,
    overseer: Viewer,
    offset: Annotated[int, Field(ge=0, le=10_000_000)] = 0,
    limit: Annotated[int, Field(ge=1, le=1000)] = 100,
) -> list[AdminActionRow]:
    """Every change that an admin asked for, newest first."""
    return admin_log.actions(database, offset, limit)


@action("oversee")
def get_grades(
    blobs: Blobs,
    ledgers: LedgerReader,
    seasons: Seasons,
    run_queries: RunQueries,
    overseer: Viewer,
    run_id: str,
) -> list[GradeView]:
    """The reward of each attempt at a Harbor task, and what its tests printed."""
    run = run_queries.get(run_id)
    course = seasons.get(run.season).course_of(run)
    return FORMATS[run.format].grades(ledgers, blobs, course, run.id)


@action("oversee")
def metrics(
    database: Database,
    writer: LedgerWriter,
    metrics: Metrics,
    runs: RunManager,
    publisher: Publisher,
    viewer: Viewer,
) -> bytes:
    """This manager's metrics, for Prometheus."""
    metrics.runs.labels("live").set(len(runs.live))
    metrics.runs.labels("auditing").set(len(publisher.pending))
    metrics.ledger_failing.set(writer.failing)
    metrics.threads.set(threading.active_count())
    # The rest is wanted most when the database is away.
    with contextlib.suppress(UnavailableError), database.read() as session:
        metrics.held_runs.set(count_held(session))
    return generate_latest(metrics.registry)
