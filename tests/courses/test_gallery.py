"""docs/rooms.md says what the shipped manifests and generators say."""

import importlib
import re

import pytest

from bashpar.content import shipped
from bashpar.formats.courses.pack import load_room, room_names
from bashpar.kit import Dice
from bashpar.rules.settings import DEFAULT_RULES

GALLERY = (shipped() / "docs" / "rooms.md").read_text()


def test_the_gallery_has_the_shipped_rooms_and_no_others():
    assert sorted(re.findall(r"^\| `(\w+)` \|.*\| \d \|$", GALLERY, re.MULTILINE)) == room_names(
        shipped()
    )


@pytest.mark.parametrize("name", room_names(shipped()))
def test_a_room_is_listed_with_its_skill_and_par(name):
    manifest = load_room(shipped(), name).manifest
    generate = importlib.import_module(f"rooms.{name}.generator").generate
    minimal = generate(Dice(1), manifest.settle({}, origin=name)).minimal
    assert f"| `{name}` | {manifest.skill} | {minimal + DEFAULT_RULES.par_allowance} |" in GALLERY
