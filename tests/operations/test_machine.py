"""What else happens on a server's machine costs no season and no ranked run."""

import shutil
from contextlib import closing
from itertools import pairwise

import docker
import pytest
from sqlmodel import select

from bashpar.agents.hosted import images
from bashpar.store.tables.agents import AgentRow
from tests.support import hosted
from tests.support.league import TINY, League, eventually, solve_course

SCORES = "cat /proc/1/oom_score_adj /proc/self/oom_score_adj"


@pytest.mark.parametrize("frozen_with_copies", [True, False])
def test_a_pruned_image_comes_back_under_its_pin(tmp_path, frozen_with_copies):
    home, pack = tmp_path / "home", shutil.copytree(TINY, tmp_path / "pack")
    (pack / "image").mkdir()
    (pack / "image/Dockerfile").write_text(f"ARG BASE\nFROM $BASE\nLABEL test={tmp_path}\n")
    with League.embedded(home, keep_images=frozen_with_copies) as league:
        league.freeze(courses={"main": {"rooms": ["riddle"], "packs": [str(pack)]}})
        pin = league.service.seasons.get("tiny").courses["main"].rooms[0].spec.image
    copy = home / f"images/{pin.removeprefix('sha256:')}.tar"
    assert copy.exists() == frozen_with_copies
    with League.embedded(home, keep_images=True) as league, closing(docker.from_env()) as engine:
        eventually(copy.exists)
        engine.images.remove(pin, force=True)
        assert solve_course(league.entrant().open_run("main", "ranked")).status == "cleared"


@pytest.mark.parametrize("submitted_with_copies", [True, False])
def test_a_hosted_agent_still_plays_after_a_prune(tmp_path, monkeypatch, submitted_with_copies):
    # Other tests share the engine, so this agent has an image of its own.
    dockerfile = f"ARG BASE\nFROM $BASE\nLABEL test={tmp_path}\n".encode()
    monkeypatch.setattr(images, "_context", lambda _: {"Dockerfile": dockerfile})
    with League.embedded(tmp_path, keep_images=submitted_with_copies) as league:
        entrant = league.entrant()
        hosted.submit(entrant, "echo still here", image="python")
        (agent,) = league.service.database.all(select(AgentRow))
    copy = tmp_path / f"images/{agent.image.removeprefix('sha256:')}.tar"
    assert copy.exists() == submitted_with_copies
    with (
        League.embedded(tmp_path, keep_images=True) as league,
        closing(docker.from_env()) as engine,
    ):
        eventually(copy.exists)
        engine.images.remove(agent.image, force=True)
        league.freeze()
        entrant = league.client(entrant.token)
        hosted.ended(entrant, run := hosted.start(entrant))
        assert "still here" in hosted.log_of(entrant, run)


def test_a_machine_out_of_memory_kills_all_practice_before_any_ranked_command(league):
    entrant = league.entrant()
    runs = [entrant.open_run("one", mode, season="tiny") for mode in ("ranked", "practice")]
    ranked, practice = ([*map(int, run.bash(SCORES).output.split())] for run in runs)
    # The kernel adds each process's own memory, in thousandths, so the gaps must be wide.
    assert all(low + 300 <= high for low, high in pairwise(ranked + practice))
    for run in runs:
        run.give_up("seen")


def test_a_referee_that_practice_needed_first_is_not_expendable(tmp_path):
    with League.embedded(tmp_path) as league:
        league.freeze()
        league.entrant().open_run("one").give_up("opened")
        (sandbox, *_) = league.service.referees().warm_sandboxes.idle
        scores = league.wait_for(sandbox.bash(SCORES, timeout_s=30)).output.split()
    assert scores[0] == b"0"
