"""Starting evals, following them and reading their reports."""

import asyncio
from typing import Annotated

from pydantic import Field

from bashpar.actions.action import action
from bashpar.rules.access import Viewer
from bashpar.rules.eval_report import EvalReport
from bashpar.rules.evals import EvalProgress, EvalRequest, Resumption
from bashpar.scheduling.evals import booking, report
from bashpar.service import Service


@action()
async def start_eval(service: Service, viewer: Viewer, request: EvalRequest) -> EvalProgress:
    """Queue agents × rooms × seeds × repeats as practice runs.

    If an eval of yours that plays the same is unfinished, that one goes on.
    """
    booking.entrant_for(viewer)
    name = request.season or await service.freezer.current_season()
    season = await asyncio.to_thread(service.seasons.get, name)
    home = service.settings.home
    eval_id = await asyncio.to_thread(booking.book, service.database, home, season, viewer, request)
    service.scheduler.serve(eval_id)
    return await asyncio.to_thread(report.show_progress, service.database, viewer, eval_id)


@action()
async def resume_eval(
    service: Service, viewer: Viewer, eval_id: str, request: Resumption
) -> EvalProgress:
    """Play the cells that have no score yet."""
    home = service.settings.home
    await asyncio.to_thread(booking.resume, service.database, home, viewer, eval_id, request)
    service.scheduler.serve(eval_id)
    return await asyncio.to_thread(report.show_progress, service.database, viewer, eval_id)


@action()
def stop_eval(service: Service, viewer: Viewer, eval_id: str) -> EvalProgress:
    """Start no more of its runs. The live ones play to their end."""
    booking.stop(service.database, viewer, eval_id)
    return report.show_progress(service.database, viewer, eval_id)


@action()
def delete_eval(service: Service, viewer: Viewer, eval_id: str) -> None:
    """Forget an eval. Its runs stay, as any other practice."""
    booking.forget(service.database, viewer, eval_id)


@action()
def list_evals(
    service: Service,
    viewer: Viewer,
    offset: Annotated[int, Field(ge=0, le=2**31 - 1)] = 0,
    limit: Annotated[int, Field(ge=1, le=200)] = 50,
) -> list[EvalProgress]:
    """Your evals, newest first. Admins and auditors get everyone's."""
    return report.list_evals(service.database, viewer, offset, limit)


@action()
def get_eval(service: Service, viewer: Viewer, eval_id: str) -> EvalProgress:
    """How far it is, what it has spent, and how long the rest should take."""
    return report.show_progress(service.database, viewer, eval_id)


@action()
def get_eval_report(service: Service, viewer: Viewer, eval_id: str) -> EvalReport:
    """The figures of the runs so far."""
    return report.show_report(service.database, service.seasons, viewer, eval_id)
