"""The errors that reach a user. Each carries the HTTP status and code that the API gives it."""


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


class UnavailableError(BashparError):
    """Something of ours is broken or away. It is never the entrant's fault."""

    status = 503
    code = "unavailable"
    retry_after_s = 1
