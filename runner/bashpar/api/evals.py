"""Evals."""

from fastapi import APIRouter, Response

from bashpar.actions import evals
from bashpar.api.downloads import in_format
from bashpar.api.routing import BoundedRoute, expose
from bashpar.rules.eval_report import EvalReport
from bashpar.rules.eval_tables import cells_table

router = APIRouter(prefix="/v1", tags=["evals"], route_class=BoundedRoute)


def _as_json(report: EvalReport) -> Response:
    return in_format("json", report, lambda: cells_table(report), report.id)


def _as_csv(report: EvalReport) -> Response:
    return in_format("csv", report, lambda: cells_table(report), f"eval-{report.id}")


expose(router, "POST", "/evals", evals.start_eval)
expose(router, "GET", "/evals", evals.list_evals)
expose(router, "GET", "/evals/{eval_id}", evals.get_eval)
expose(router, "DELETE", "/evals/{eval_id}", evals.delete_eval)
expose(router, "POST", "/evals/{eval_id}/stop", evals.stop_eval)
expose(router, "POST", "/evals/{eval_id}/resume", evals.resume_eval)
expose(
    router,
    "GET",
    "/evals/{eval_id}/report",
    evals.get_eval_report,
    respond=_as_json,
    response_model=EvalReport,
)
expose(
    router,
    "GET",
    "/evals/{eval_id}/report.csv",
    evals.get_eval_report,
    respond=_as_csv,
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
    operation_id="get_eval_report_csv",
)
