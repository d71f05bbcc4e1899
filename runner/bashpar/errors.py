"""The errors that reach a user. Each carries the HTTP status and code that the API gives it."""

import json

CHECK_ADDRESS = "check the address, its http or https, and that `bashpar serve` runs there"


class BashparError(Exception):
    """A refusal whose message names the cause and, where there is one, the fix."""

    status = 400
    code = "bad_request"


class UnauthorizedError(BashparError):
    status = 401
    code = "unauthorized"


class ForbiddenError(BashparError):
    status = 403
    code = "forbidden"


class NotFoundError(BashparError):
    status = 404
    code = "not_found"


class ConflictError(BashparError):
    status = 409
    code = "conflict"


class NoPlaceError(ConflictError):
    """The entrant's own live runs stand in the way, so a queued run waits for one to end."""


class TooLargeError(BashparError):
    status = 413
    code = "too_large"


class InvalidError(BashparError, ValueError):
    status = 422
    code = "invalid"


class BusyError(BashparError):
    """The same request will succeed later."""

    status = 429
    code = "busy"
    retry_after_s = 2


class InternalError(BashparError):
    """A bug of ours stopped the request. It cost the entrant nothing."""

    status = 500
    code = "internal"


class UnavailableError(BashparError):
    """Something of ours is broken or away. It is never the entrant's fault."""

    status = 503
    code = "unavailable"
    retry_after_s = 1


def error_for(status: int, body: bytes) -> BashparError:
    """Turn a server's refusal back into the error that it was."""
    kinds = {kind.status: kind for kind in BashparError.__subclasses__()}
    try:
        problem = json.loads(body)
        code, detail = str(problem["code"]), str(problem["detail"])
    except (ValueError, LookupError, TypeError):
        code, detail = "not_bashpar", f"the server answered {status}: {body[:200]!r}"
        if status < 500:
            detail += f"; {CHECK_ADDRESS}"
    kind = kinds.get(status, BashparError)
    if status >= 500 and code != kind.code:
        kind = UnavailableError
    error = kind(detail)
    error.status, error.code = status, code
    return error
