"""Evals."""

from fastapi import Response

from bashpar.actions import evals
from bashpar.api.downloads import as_json, in_format
from bashpar.api.routing import Routes, replying
from bashpar.rules.eval_report import EvalReport
from bashpar.rules.eval_tables import cells_table

router = Routes("evals")

_REPORT = "/evals/{eval_id}/report"


def _as_csv(report: EvalReport) -> Response:
    return in_format("csv", report, lambda: cells_table(report), f"eval-{report.id}")


router.expose("POST", "/evals", evals.start_eval)
router.expose("GET", "/evals", evals.list_evals)
router.expose("GET", "/evals/{eval_id}", evals.get_eval)
router.expose("DELETE", "/evals/{eval_id}", evals.delete_eval)
router.expose("POST", "/evals/{eval_id}/stop", evals.stop_eval)
router.expose("POST", "/evals/{eval_id}/resume", evals.resume_eval)
router.expose("GET", _REPORT, evals.get_eval_report, as_json, response_model=EvalReport)
router.expose("GET", f"{_REPORT}.csv", evals.get_eval_report, _as_csv, **replying("text/csv"))
