"""`bashpar room`, the tutorial and the example pack, used as their readers would."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from bashpar.cli.season import freeze_file
from bashpar.content import shipped
from bashpar.formats.courses import scripted
from bashpar.formats.courses.pack import load_room, room_names
from bashpar.formats.courses.scaffold import new_room
from tests.support.backends import QUICKEST
from tests.support.league import bashpar


def test_the_tutorial_does_what_it_says(tmp_path):
    page = (shipped() / "docs/writing-rooms.md").read_text()
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "BASHPAR_SANDBOX": QUICKEST},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for shown in re.findall(r"```text\n(.*?)\n```", page, re.DOTALL):
        assert shown in done.stdout
    assert "Not yet." in done.stdout
    assert "repeats=30" in done.stdout
    assert "counts once" in (tmp_path / "my-pack/rooms/spender/generator.py").read_text()


def test_check_reports_each_room_as_json_and_fails_if_any_does(tmp_path):
    for name in ("broken", "sound"):
        new_room(tmp_path, name)
    (tmp_path / "rooms/broken/generator.py").write_text("raise KeyError('at import')")
    command = ("room", "check", "--pack", tmp_path, "--seeds", 1, "--json")
    done = bashpar(*command, home=tmp_path, check=False, sandbox=QUICKEST)
    broken, sound = json.loads(done.stdout)
    assert (done.returncode, broken["passed"], sound["passed"]) == (1, False, True)
    assert "KeyError: 'at import'" in broken["problems"][0]


def test_outside_a_pack_the_shipped_rooms_are_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rooms = json.loads(bashpar("room", "list", "--json", home=tmp_path).stdout)
    assert [room["name"] for room in rooms] == room_names(shipped())


def test_a_named_room_is_listed_with_what_its_dials_mean(tmp_path):
    shown = bashpar("room", "list", "bisect", home=tmp_path).stdout
    for name, dial in load_room(shipped(), "bisect").manifest.dials.items():
        assert re.search(
            rf"{name} +{dial.low} +{dial.default} +{dial.high} +{dial.meaning[:9]}", shown
        )
    assert "parser" not in shown


def test_a_misspelt_room_is_refused_with_the_fix(tmp_path):
    done = bashpar("room", "check", "bisec", home=tmp_path, check=False)
    assert done.returncode == 1
    assert "did you mean 'bisect'?" in done.stderr


def test_the_example_season_is_proved_and_cleared_in_its_own_image(league):
    pack = shipped() / "examples/pack"
    season = freeze_file(league.admin, str(pack / "season.toml"), seeds=1, quiet=True)
    run = league.entrant().open_run(season=season)
    scripted.solve_course(run, [load_room(pack, "restore"), load_room(shipped(), "incident_trace")])
    assert (run.status, run.view().to_par) == ("cleared", -6)
