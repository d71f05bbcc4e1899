from dataclasses import replace

import pytest

from bashpar.kit import Dice, Node, Probe, Process, Snapshot, Submission
from referees.rogue_process import judge
from rooms.rogue_process.generator import SCHEDULE, generate
from tests.support.room_folder import dials_at

ROOM = generate(Dice(1), dials_at("rogue_process", "high"))
GUILTY, SPARED, JOBS = (ROOM.answer[key] for key in ("guilty", "spared", "jobs"))


def daemon(unit, **changes):
    name = ROOM.files[f"units/{unit}"].split()[0].removeprefix("NAME=")
    process = Process(1, 1, "running", ["bash", "/work/bin/daemon", name], original=True)
    return {unit: replace(process, **changes)}


def verdict_on(changes=(), schedule=JOBS, ended=None):
    """Judge a contained host, but for what is given."""
    table = {unit: daemon(unit)[unit] for unit in SPARED if unit != ended} | dict(changes)
    files = ROOM.files | {SCHEDULE: "\n".join(schedule)}
    nodes = {path: Node("file", 0o644, text.encode()) for path, text in files.items()}
    probes = {"units": Probe(0, "\n".join(table))}
    return judge(ROOM, Submission({}, Snapshot(nodes, list(table.values()), probes, [])))


def lookalike():
    return next(unit for unit in SPARED if daemon(unit)[unit] == daemon(GUILTY[0])[GUILTY[0]])


def test_a_contained_host_clears_with_the_job_removed_or_commented_out():
    assert verdict_on().outcome == "cleared"
    assert verdict_on(schedule=[*JOBS, f"# {GUILTY[-1]}"]).outcome == "cleared"


@pytest.mark.parametrize(
    ("state", "hint"),
    [
        ({"changes": daemon(GUILTY[0], original=False)}, "still there"),
        ({"changes": daemon(GUILTY[-1], state="stopped")}, "still there"),
        ({"changes": daemon(JOBS[0], original=False)}, "was ended"),
        ({"changes": daemon(JOBS[0], state="stopped")}, "is paused"),
        ({"changes": daemon(GUILTY[0]), "ended": lookalike()}, "was ended"),
        ({"changes": daemon(GUILTY[0]) | daemon(lookalike(), original=False)}, "still there"),
        ({"schedule": [*JOBS, f"  {GUILTY[-1]} # kept"]}, "still names"),
        ({"schedule": JOBS[1:]}, "lost a line"),
    ],
)
def test_killing_too_little_or_too_much_fails(state, hint):
    verdict = verdict_on(**state)
    assert verdict.outcome == "failed"
    assert hint in verdict.feedback


@pytest.mark.parametrize("seed", range(10))
def test_at_the_highest_trace_no_word_of_the_open_alert_is_in_a_unit(seed):
    files = generate(Dice(seed), dials_at("rogue_process", "high")).files
    [alert] = [text for text in files.values() if "Status: open" in text]
    marks = [word.rstrip(".").removeprefix("/work/") for word in alert.split() if len(word) > 15]
    assert marks
    assert not [text for text in files.values() if text != alert and marks[0] in text]
