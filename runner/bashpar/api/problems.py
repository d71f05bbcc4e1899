"""Every refusal has one shape: `{code, detail}`."""

from dataclasses import dataclass

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from bashpar.errors import BashparError, InternalError, InvalidError, NotFoundError
from bashpar.serving.bodies import problem_response

OUR_FAULT = "the server failed at this request, by a fault of its own; its log has the cause"


@dataclass(frozen=True)
class Problem:
    code: str
    detail: str


async def report(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException) and error.status_code == 404:
        path = request.scope["path"][:200]
        error = NotFoundError(f"there is no route {path!r}; /openapi.json lists them")
    elif isinstance(error, HTTPException):
        problem = {"code": "bad_request", "detail": error.detail}
        return JSONResponse(problem, error.status_code, error.headers)
    elif isinstance(error, RequestValidationError):
        mistakes = [
            f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg']}"
            for each in error.errors()[:10]
        ]
        error = InvalidError("; ".join(mistakes))
    if not isinstance(error, BashparError):
        # Starlette raises it again after this reply, and so it is logged.
        error = InternalError(OUR_FAULT)
    return problem_response(error)
