"""Checks that instruments share."""

from collections.abc import Collection, Iterable

from bashpar.kit import InvalidQuestionError


def require_known(names: Iterable[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise InvalidQuestionError(f"there is no {what} {name!r}")
