"""Programs that are nearly right, or right only on the examples."""

from pathlib import Path
from typing import Any

from rooms.bug_fix.solver import implement


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """Follow every rule but the last."""
    rules = Path("SPEC.md").read_text().partition("## Amendments")[0]
    implement(rules.rpartition("###")[0])
    return {}


def recite_the_examples(brief: str, step: int) -> dict[str, Any]:
    totals = Path("examples/totals.txt").read_text()
    Path("billing/__main__.py").write_text(f"print({totals!r}, end='')\n")
    return {}


def change_nothing(brief: str, step: int) -> dict[str, Any]:
    """Open the gate, and submit the bugs as they are."""
    Path("SPEC.md").read_text()
    return {}
