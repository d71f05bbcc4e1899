"""Reading how an entrant's program ended, for the rooms that run one."""

from bashpar.kit import Result

_COMPLAINT_CHARACTERS = 400


def bad_ending(result: Result) -> str | None:
    """Return what follows "the program" in feedback, or None if it exited with 0."""
    if result.exit_code is None:
        return "ran out of time."
    if result.exit_code != 0:
        return f"exited with status {result.exit_code}: {result.stderr[-_COMPLAINT_CHARACTERS:]}"
    return None
