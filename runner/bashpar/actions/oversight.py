"""What admins and auditors watch."""

import contextlib
import threading
from typing import Annotated

from prometheus_client import generate_latest
from pydantic import Field

from bashpar.actions.action import action
from bashpar.errors import UnavailableError
from bashpar.formats.harbor.course import TaskCourse
from bashpar.formats.harbor.looking import GradeView, grades_of
from bashpar.league import admin_log
from bashpar.league.run_queries import count_held
from bashpar.rules.access import Viewer
from bashpar.service import Service


@action("oversee")
def get_admin_log(
    service: Service,
    overseer: Viewer,
    offset: Annotated[int, Field(ge=0, le=10_000_000)] = 0,
    limit: Annotated[int, Field(ge=1, le=1000)] = 100,
) -> list[admin_log.AdminAction]:
    """Every change that an admin asked for, newest first."""
    return admin_log.actions(service.database, offset, limit)


@action("oversee")
def get_grades(service: Service, overseer: Viewer, run_id: str) -> list[GradeView]:
    """The reward of each attempt at a Harbor task, and what its tests printed."""
    run = service.run_queries.get(run_id)
    course = service.seasons.get(run.season).course_of(run)
    if not isinstance(course, TaskCourse):
        return []
    return grades_of(service.ledgers, service.blobs, course, run.id)


@action("oversee")
def metrics(service: Service, viewer: Viewer) -> bytes:
    """This manager's metrics, for Prometheus."""
    gauges = service.metrics
    gauges.runs.labels("live").set(len(service.runs.live))
    gauges.runs.labels("auditing").set(len(service.publisher.pending))
    gauges.ledger_failing.set(service.writer.failing)
    gauges.threads.set(threading.active_count())
    # The rest is wanted most when the database is away.
    with contextlib.suppress(UnavailableError), service.database.read() as session:
        gauges.held_runs.set(count_held(session))
    return generate_latest(gauges.registry)
