"""The format holds still: for an old bundle, another verifier and another Python."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bashpar.audit.report import conclude
from bashpar.formats.courses.pack import load_room, room_names
from bashpar.formats.courses.scripted import solve_course
from tests.support.backends import QUICKEST
from tests.support.bundles import Forger, audit, bundle_of, named, unzip
from tests.support.uv import uv

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
EXAMPLE = HERE / "example.zip"


def key_of(bundle):
    return json.loads(unzip(bundle)["manifest.json"])["public_key"]


def second_opinion(bundle, folder, key=None):
    (folder / "run.zip").write_bytes(bundle)
    command = [HERE / "second_verifier.py", folder / "run.zip", key or key_of(bundle)]
    done = subprocess.run([sys.executable, "-I", "-S", *command], capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


async def test_the_committed_bundle_passes_every_check(referees):
    example = EXAMPLE.read_bytes()
    checks = await audit(example, referees, key=key_of(example))
    assert (conclude(checks), named(checks, "not made")) == ("passed", {"receipts"})


def test_a_second_verifier_agrees(bundle, played, signer, tmp_path):
    assert second_opinion(EXAMPLE.read_bytes(), tmp_path) == "-6"
    assert second_opinion(bundle, tmp_path) == str(played.view().to_par)
    assert (
        second_opinion(EXAMPLE.read_bytes(), tmp_path, signer.public_key) == "wrong: manifest.sig"
    )
    forger = Forger(bundle, signer)
    forger.record["facts"]["to_par"] -= 1
    assert second_opinion(forger.bundle(), tmp_path) == "wrong: the score"


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_shipped_course_played_under_python_3_11_passes_under_3_13(quick_league, tmp_path):
    names = [name for name in room_names(ROOT) if load_room(ROOT, name).has_solver]
    season = quick_league.freeze("every-room", courses={"main": {"rooms": names}})
    run = quick_league.entrant().open_run("main", "ranked", season=season)
    solve_course(run, [load_room(ROOT, name) for name in names])
    (path := tmp_path / "run.zip").write_bytes(bundle_of(quick_league.admin, run))
    assert second_opinion(path.read_bytes(), tmp_path) == str(-3 * len(names))

    def under_3_13(*command):
        options = ["--quiet", "--frozen", "--no-dev", "--python", "3.13"]
        environment = {
            "UV_PROJECT_ENVIRONMENT": str(tmp_path / "venv"),
            "BASHPAR_SANDBOX": QUICKEST,
        }
        done = subprocess.run(
            [uv(), "run", *options, "python", *command],
            cwd=ROOT,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert under_3_13("--version").startswith("Python 3.13")
    for each in path, EXAMPLE:
        assert "PASSED" in under_3_13("-m", "bashpar", "audit", each)
    # A sandbox has its own Python, so the generators and referees meet 3.13 only here.
    lines = under_3_13("-m", "tests.audit.judge_in_process", path).splitlines()
    assert not [line for line in lines if line.startswith("failed")]
    assert sum(line.startswith("passed instance") for line in lines) == len(names)
