"""Every refusal has one shape: `{code, detail}`."""

from dataclasses import dataclass

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from bashpar.bodies import problem_response
from bashpar.errors import BashparError, InvalidError


@dataclass(frozen=True)
class Problem:
    code: str
    detail: str


async def report(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        code = "not_found" if error.status_code == 404 else "bad_request"
        return JSONResponse(
            {"code": code, "detail": error.detail}, error.status_code, error.headers
        )
    if isinstance(error, RequestValidationError):
        mistakes = [
            f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg']}"
            for each in error.errors()[:10]
        ]
        error = InvalidError("; ".join(mistakes))
    if not isinstance(error, BashparError):
        raise error
    return problem_response(error)
