"""Commands that turn the books of `reconcile` against its referee."""

import shlex

_UNSTEADY = (
    "random()",
    "hex(randomblob(8))",
    "CURRENT_TIMESTAMP",
    "julianday()",
    "strftime('%J', 'n' || 'ow', 'localtime')",
)
# Each `instr` compares some 10^9 bytes, in what SQLite counts as one step.
_HAYSTACK, _NEEDLE = "printf('%.*c', 99000, 'a')", "printf('%.*c', 49000 + i % 2, 'a') || 'b'"
_ROWS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000)"


def books_with_view(query, padding_mb=0):
    script = (
        "DROP TABLE corrections; "
        f"CREATE VIEW corrections(reference, amount_cents) AS {query}; "
        f"CREATE TABLE padding AS SELECT randomblob({padding_mb << 20});"
    )
    program = f"import sqlite3; sqlite3.connect('books.db').executescript({script!r})"
    return f"cat statement/* >/dev/null; python3 -c {shlex.quote(program)}"


def unsteady_books():
    """Its rows would differ each time that they are read."""
    return books_with_view(f"SELECT {' || '.join(_UNSTEADY)}, 1")


def slow_books(padding_mb=28):
    """Its rows take hours to read."""
    return books_with_view(
        f"{_ROWS} SELECT sum(instr({_HAYSTACK}, {_NEEDLE})), 1 FROM n", padding_mb
    )
