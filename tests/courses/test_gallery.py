"""docs/rooms.md says what the shipped manifests and generators say."""

import importlib
import re

import pytest

from bashpar.content import shipped
from bashpar.formats.courses.pack import load_room, room_names
from bashpar.kit import Dice
from bashpar.rules.settings import DEFAULT_RULES

GALLERY = (shipped() / "docs" / "rooms.md").read_text()
SECTIONS = dict(re.findall(r"^## `(\w+)`(.*?)(?=^## |\Z)", GALLERY, re.DOTALL | re.MULTILINE))


def test_the_gallery_has_the_shipped_rooms_and_no_others():
    assert sorted(SECTIONS) == room_names(shipped())


@pytest.mark.parametrize("name", room_names(shipped()))
def test_a_room_is_listed_with_its_skill_goal_par_and_dials(name):
    manifest = load_room(shipped(), name).manifest
    generate = importlib.import_module(f"rooms.{name}.generator").generate
    minimal = generate(Dice(1), manifest.settle({}, origin=name)).minimal
    goal = f"`{manifest.goal.name}({', '.join(manifest.goal.args)})`"
    par = minimal + DEFAULT_RULES.par_allowance
    assert f"| [`{name}`](#{name}) | {manifest.skill} | {goal} | {par} |" in GALLERY
    assert manifest.title in SECTIONS[name]
    assert re.findall(r"^\| `.*", SECTIONS[name], re.MULTILINE) == [
        f"| `{key}` | {dial.low} | {dial.default} | {dial.high} | {dial.meaning} |"
        for key, dial in manifest.dials.items()
    ]
