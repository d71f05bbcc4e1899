"""Where the shipped rooms, referees, seasons and sandbox sources are."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def shipped() -> Path:
    """Return the shipped pack: inside the package in a wheel, the repository's root otherwise."""
    in_wheel = PACKAGE / "shipped"
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent.parent
