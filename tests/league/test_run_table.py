"""The run table has one writer and one reader."""

import re
from pathlib import Path

import pytest

import bashpar

SOURCE = Path(bashpar.__file__).parent
COLUMNS = "manager|epoch|containers|status|publication|card|to_par|notice|reported_usage"


@pytest.mark.parametrize(
    ("pattern", "modules"),
    [
        pytest.param(
            r"\bRunRow\.|\b(select|get|get_one|join|outerjoin|aliased)\(([\w.]+, )*RunRow\b",
            {"league/run_queries.py", "league/run_table.py"},
            id="queries",
        ),
        pytest.param(
            rf"\b(insert|update|delete)\(RunRow|sqlmodel_update|\.row\.({COLUMNS}) = "
            r"|\b(row|run)\.(manager|epoch|publication|containers)(, [\w.]+)* = ",
            {"league/run_table.py"},
            id="writes",
        ),
    ],
)
def test_no_other_module_touches_the_run_table(pattern, modules):
    found = [path for path in SOURCE.rglob("*.py") if re.search(pattern, path.read_text())]
    assert {path.relative_to(SOURCE).as_posix() for path in found} == modules
