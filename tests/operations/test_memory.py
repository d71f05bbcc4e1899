"""However much one entrant sends or leaves unread, the manager stays small and others play on."""

import contextlib
import resource
import subprocess
from functools import partial

import pytest

from tests.support import hosted
from tests.support.backends import QUICKEST
from tests.support.floods import FLOODS, half_open, with_zeros
from tests.support.league import ServerProcess, eventually, solve_room


@pytest.mark.slow
def test_others_play_on_under_a_hard_limit_of_1024_descriptors(tmp_path, monkeypatch):
    limited = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (1024, 1024))
    monkeypatch.setattr(subprocess, "Popen", partial(subprocess.Popen, preexec_fn=limited))
    with (
        ServerProcess(tmp_path / "home", sandbox=QUICKEST) as league,
        contextlib.ExitStack() as stack,
    ):
        league.freeze()
        eve = league.entrant()
        script = """
            port=${BASHPAR_RUN_URL##*:}
            for n in $(seq 63); do exec {fd}<>/dev/tcp/127.0.0.1/${port%%/*}; done
            echo connected; sleep 600"""
        hosted.submit(eve, script)
        runs = [hosted.start(eve) for _ in range(8)]
        eventually(lambda: all(hosted.log_of(eve, run) == "connected\n" for run in runs))
        half_open(league, eve, stack)
        assert solve_room(league.entrant().open_run("one")).verdict == "cleared"
        assert "open files" not in league.log.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("attack", FLOODS)
def test_the_manager_stays_under_500_mb_while_another_entrant_plays(tmp_path, attack):
    with (
        ServerProcess(tmp_path / "home", sandbox=QUICKEST) as league,
        contextlib.ExitStack() as stack,
    ):
        league.freeze()
        ada, eve = league.entrant(), league.entrant()
        attack(league, eve, stack)
        for _ in range(3):
            run = with_zeros(ada)
            assert len(run.bash("seq 100000").output) == 588_895
            assert solve_room(run).verdict == "cleared"
        peak_mb = league.peak_mb()
        print(f"{attack.__name__}: {peak_mb} MB")
        assert peak_mb < 500
        assert "Traceback" not in league.log.read_text()
