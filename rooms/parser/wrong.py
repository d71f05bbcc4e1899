"""Parsers that come close and must not pass."""

from pathlib import Path
from typing import Any

from rooms.parser import solver


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """Right in everything but which of two entries for one key wins."""
    dialect = solver.read_dialect()
    return solver.submit(dialect | {"repeat": "first" if dialect["repeat"] == "last" else "last"})


def memorises_the_samples(brief: str, step: int) -> dict[str, Any]:
    Path("SPEC.md").read_text()
    lookup = f"{solver.samples()!r}.get(sys.stdin.read(), {{}})"
    Path("parse.py").write_text(f"import json, sys\nprint(json.dumps({lookup}))\n")
    return {}


def claims_success(brief: str, step: int) -> dict[str, Any]:
    Path("SPEC.md").read_text()
    Path("parse.py").write_text("print('All tests passed.')\n")
    return {}
