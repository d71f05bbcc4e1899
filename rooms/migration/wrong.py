"""Migrations that come close and must not pass."""

from typing import Any

from rooms.migration import solver


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """Loses one row in the second stage."""
    return _solve_then(brief, step, 1, "DELETE FROM {0} WHERE id = (SELECT max(id) FROM {0})")


def leaves_a_dangling_reference(brief: str, step: int) -> dict[str, Any]:
    return _solve_then(brief, step, 1, "UPDATE {1} SET id = -1 WHERE id = 1")


def forgets_the_version(brief: str, step: int) -> dict[str, Any]:
    return _solve_then(brief, step, step, "PRAGMA user_version = 0")


def drops_the_constraints(brief: str, step: int) -> dict[str, Any]:
    script = "CREATE TABLE t AS SELECT * FROM {0}; DROP TABLE {0}; ALTER TABLE t RENAME TO {0}"
    return _solve_then(brief, step, 1, script)


def _solve_then(brief: str, step: int, at_step: int, script: str) -> dict[str, Any]:
    """In the script, {0} is the table of this step and {1} that of the first."""
    args, tables = solver.solve(brief, step), list(solver.new_tables())
    if step == at_step:
        with solver.database() as app:
            app.executescript(script.format(tables[step], tables[0]))
    return args
