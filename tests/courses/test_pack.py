import pytest

from bashpar.errors import ConflictError, InvalidError
from bashpar.formats.courses.pack import load_room
from bashpar.formats.courses.scaffold import new_room

MANIFEST, GENERATOR = "rooms/demo/room.toml", "rooms/demo/generator.py"


@pytest.fixture
def pack(tmp_path):
    new_room(tmp_path, "demo")
    return tmp_path


@pytest.mark.parametrize("name", ["", "Demo", "9lives", "../up", "a-b", "import", "a" * 41, "a\n"])
def test_a_name_that_cant_be_imported_is_refused_and_nothing_is_written(tmp_path, name):
    with pytest.raises(InvalidError, match="can't name a room"):
        new_room(tmp_path, name)
    assert not list(tmp_path.iterdir())


def test_the_longest_name_makes_a_valid_room(tmp_path):
    new_room(tmp_path, "a" * 40)
    assert load_room(tmp_path, "a" * 40).manifest.goal.name == "report_" + "a" * 40


def test_an_existing_referee_is_never_replaced(pack):
    (pack / "referees/mine.py").write_text("mine")
    with pytest.raises(ConflictError, match=r"mine\.py exists"):
        new_room(pack, "mine")
    assert (pack / "referees/mine.py").read_text() == "mine"
    assert not (pack / "rooms/mine").exists()


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (MANIFEST, "meaning", "meening", "dials.refunds.meening: unknown key; did you mean"),
        (
            MANIFEST,
            "default = 4",
            "default = 40",
            "dials.refunds: default must be from low to high",
        ),
        (MANIFEST, "cents = 0", 'cents = "0"', "goal: example must fit args: cents"),
        (MANIFEST, "report_demo", "Report", "use up to 48 lowercase letters"),
        (MANIFEST, "report_demo", "bash", "taken by a built-in tool; pick another"),
        (GENERATOR, "from collections import Counter", "import numpy", "numpy can't be pinned"),
        (GENERATOR, "from collections import Counter", "import rooms.demo.solver", "be pinned"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(pack, path, old, new, message):
    (pack / path).write_text((pack / path).read_text().replace(old, new))
    with pytest.raises(InvalidError) as raised:
        load_room(pack, "demo")
    assert str(raised.value).startswith(str(pack / path))
    assert message in str(raised.value)


def test_a_missing_referee_is_named(pack):
    (pack / "referees/demo.py").unlink()
    with pytest.raises(InvalidError, match=r"referees/demo\.py: missing; add it, with a function"):
        load_room(pack, "demo")


def test_solvers_are_kept_out_of_what_a_season_pins(pack):
    assert list(load_room(pack, "demo").sources) == ["referees/demo.py", GENERATOR]
