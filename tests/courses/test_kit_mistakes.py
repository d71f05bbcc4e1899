import pytest

from bashpar.kit import Case, Database, Instance, Program, Snapshot


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("Program.command", lambda: Program("python3 tool.py", ["tool.py"])),
        ("Program.files", lambda: Program(["python3", "tool.py"], "tool.py")),
        ("Case.args", lambda: Case("one", 1, args="--fast")),
        ("Instance.evidence", lambda: Instance("", {}, "clue.txt", None)),
        ("group of patterns", lambda: Instance("", {}, ["clue.txt"], None)),
        ("Instance.work", lambda: Instance("", {}, [], None, work="out/*")),
        ("row of the table words", lambda: Database("", {"words": ["a", "b"]})),
        ("patterns to match", lambda: Snapshot({}, [], {}, []).matching("*.py")),
    ],
)
def test_a_string_in_place_of_a_list_is_refused_by_name(name, make):
    with pytest.raises(TypeError, match=f"{name}.* must be a list, not the string"):
        make()
