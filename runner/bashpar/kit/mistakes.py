"""Refusing what Python would take silently, and in a way that no author means."""


def require_list(name: str, value: object) -> None:
    """A string passes for a sequence, and would be taken letter by letter."""
    if isinstance(value, str | bytes):
        raise TypeError(f"{name} must be a list, not the string {value[:60]!r}")
