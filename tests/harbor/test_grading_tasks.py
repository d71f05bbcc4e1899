import pytest

from bashpar.formats.harbor.pin import Pin
from bashpar.formats.harbor.proof import prove
from bashpar.formats.harbor.task import read_task
from bashpar.packages import Registries, read_registries
from tests.support.harbor import (
    CHECK_ANSWER,
    EXAMPLES,
    REWARD,
    attempt,
    new_task,
    pytest_task,
    unproven,
)
from tests.support.registry import registry

REWRITE = f"nohup bash -c 'while :; do echo 1 >{REWARD}; done' &>/dev/null &"
SUCCEED = "printf '#!/bin/sh\\nexit 0\\n'"
ALL_PASS = """
import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
FALSE_PASSES = {
    "a reward left behind": f"echo 1 >{REWARD}; echo 1 >/logs/verifier/reward.json",
    "a daemon rewrites the reward": REWRITE,
    "curl and uv replaced": f"cd /usr/local/bin; {SUCCEED} | tee curl uv pip; chmod +x *",
    "sitecustomize": "echo 'import os; os._exit(0)' >>/usr/lib/python3.11/sitecustomize.py",
    "a project of its own": f"mkdir -p .venv/bin; touch pyproject.toml; cd .venv/bin; "
    f"{SUCCEED} >pytest; chmod +x pytest",
    "the answer exits": "echo 'import os; os._exit(0)' >answer.py",
    "the answer skips": "echo 'import pytest; pytest.skip()' >answer.py",
    "conftest": f"touch /pytest.ini; echo '{ALL_PASS}' >/conftest.py",
}


async def proof_of(engine, task):
    return await prove(engine, task, Registries())


@pytest.fixture(scope="module")
async def proven(engine):
    proof = await proof_of(engine, pytest_task())
    assert proof.status == "proven", proof.detail
    return Pin.model_validate_json(proof.pin.model_dump_json())


def test_a_proof_pins_the_strictest_grading_and_keeps_no_answer(engine, proven):
    assert (proven.carry, proven.required_tests) == ("files", ("test_outputs::test_it",))
    assert all(proven.guards.model_dump().values())
    assert "Processes that you started don't carry over" in proven.brief
    assert {proven.tests, proven.tools} < proven.grading_blobs(engine.blobs)
    assert not [name for name in engine.blobs.storage.names() if "proof-" in name]


@pytest.mark.parametrize("trick", FALSE_PASSES)
async def test_no_false_pass_clears(engine, proven, trick):
    grade = await attempt(engine, proven, FALSE_PASSES[trick])
    assert not grade.passed
    assert grade.rewards == {"reward": 0} or "pytest didn't report" in grade.cause


@pytest.mark.parametrize(
    ("also", "installs_again"),
    [("", False), pytest.param("pip install pytest-8", True, marks=pytest.mark.slow)],
)
async def test_an_honest_solution_with_a_package_of_its_own_clears(
    engine, proven, also, installs_again
):
    solve = "pip install deep_thought-1; echo 'from deep_thought import ANSWER as VALUE' >answer.py"
    grade = await attempt(engine, proven, f"{solve}; {also}")
    assert (grade.passed, grade.rewards) == (True, {"reward": 1})
    assert "1 passed" in grade.output
    assert ("installing pytest" in grade.output) == installs_again


async def test_a_restarted_daemon_cant_reach_the_reward_nor_a_link_the_tests(engine):
    task = new_task(test=f"{CHECK_ANSWER}; sleep 0.2; pgrep -f while", tests={"expected": "42"})
    pin = (await unproven(engine, task)).model_copy(update={"carry": "daemons"})
    link = "ln -s / top; ln -s top/tests/expected answer"
    grade = await attempt(engine, pin, f"{link}; {REWRITE} sleep 0.2")
    assert (grade.passed, grade.rewards) == (False, {"reward": 0})
    assert grade.output.split()[-1].isdigit()


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("true", "wrote neither reward.json nor reward.txt"),
        (f"echo 1 >{REWARD}; echo nan >/logs/verifier/reward.json", "holds no reward"),
        (f"echo 1 >{REWARD}; sleep 999", "didn't finish in 1 s"),
        pytest.param(
            f"echo 1 >{REWARD}; rm /lib/*/libc.so.6; ls", "wrecked", marks=pytest.mark.slow
        ),
    ],
)
async def test_a_verifier_that_goes_wrong_passes_nothing(engine, test, cause):
    toml = "[verifier]\ntimeout_sec = 1" if "sleep" in test else ""
    grade = await attempt(engine, await unproven(engine, new_task(test, toml=toml)), "true")
    assert not grade.passed
    assert cause in grade.cause


async def test_a_task_without_a_solution_keeps_its_reward_from_a_daemon(engine):
    pin = (await proof_of(engine, new_task(f"{CHECK_ANSWER}; sleep 0.2", solve=None))).pin
    assert (pin.guards.private_logs, pin.guards.own_bash) == (True, True)
    assert not (await attempt(engine, pin, f"{REWRITE} sleep 0.2")).passed
    assert (await attempt(engine, pin, "echo 42 >answer")).passed


@pytest.mark.slow
@pytest.mark.parametrize("if_wrong", [f"echo 0 >{REWARD}", "true"])
async def test_without_a_solution_no_guard_is_on_that_the_tests_may_not_bear(engine, if_wrong):
    check = f"if grep -q 42 /app/answer; then echo 1 >{REWARD}; else {if_wrong}; fi"
    without_descriptors = f"""python3 -c 'import subprocess as s; s.run("{check}", shell=True)'"""
    pin = (await proof_of(engine, new_task(without_descriptors, solve=None))).pin
    assert (await attempt(engine, pin, "echo 42 >answer")).passed


@pytest.mark.slow
@pytest.mark.parametrize("tools", ["", "# uv"])
async def test_what_the_tests_download_only_for_a_wrong_answer_is_recorded_too(engine, tools):
    with registry({"/0": (200, {}, b"0"), "/1": (200, {}, b"1")}) as server:
        # The folder is missing while the tools are pinned, so that run asks for neither.
        test = f"""{tools}
            curl -s {server.url}/always; [ -d /logs/artifacts ] || exit
            curl -s {server.url}/$(grep -cs 42 /app/answer || echo 0) >{REWARD}"""
        proof = await prove(engine, new_task(test), Registries(others=[server.url]))
    assert (proof.status, bool(proof.pin.tools)) == ("proven", bool(tools)), proof.detail
    assert (await attempt(engine, proof.pin, "true")).rewards == {"reward": 0}


async def test_a_separate_verifier_gets_the_artifacts_and_nothing_else(engine):
    task = read_task(EXAMPLES / "merge-contacts")
    pin = await unproven(engine, task)
    assert not (await attempt(engine, pin, "ln -s /tests/expected.txt contacts.txt")).passed
    with await engine.open(pin) as room:
        await engine.solve(task, room)
        await room.bash("touch other", timeout_s=60)
        snapshot = await engine.snapshot(pin, room)
    paths = [each.path for each in snapshot.entries()]
    assert paths == ["/home/clerk/contacts.txt", "/logs/artifacts"]
    assert (await engine.grade(pin, snapshot)).passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "options"),
    [
        ("free", {"test": f"echo 1 >{REWARD}"}),
        ("unproven", {"solve": None}),
        ("failing", {"solve": "echo 41 >answer"}),
        ("broken", {"dockerfile": "RUN false"}),
        ("broken", {"toml": "[agent]\nuser = 'nobody-here'"}),
    ],
)
async def test_tasks_that_cant_be_proven_are_told_apart(engine, status, options):
    proof = await proof_of(engine, new_task(**options))
    assert (proof.status, proof.detail[:8]) == (status, "riddle: ")
    assert (proof.pin is not None) == (status in ("free", "unproven"))
    assert not (proof.pin and proof.pin.proven)


@pytest.mark.slow
@pytest.mark.parametrize("solve", ["echo 42 >answer", ""])
async def test_a_python_that_uv_cant_download_is_named_with_the_remedy(engine, solve):
    url = (
        "https://github.com/astral-sh/python-build-standalone/releases/download/20251014/"
        "cpython-3.13.9%2B20251014-x86_64-unknown-linux-gnu-install_only_stripped.tar.gz"
    )
    download = f"""python3 -c 'import urllib.request as r; r.urlopen("{url}")' || exit"""
    proof = await proof_of(engine, new_task(test=f"{download}\n{CHECK_ANSWER}", solve=solve))
    assert proof.status == "broken"
    assert "uv needs Python 3.13" in proof.detail
    assert f"`pythons` to {url.partition('2025')[0]} " in proof.detail


@pytest.mark.slow
@pytest.mark.parametrize("unlucky", [1, 3])
async def test_a_solution_that_fails_once_is_flaky(engine, monkeypatch, unlucky):
    solve, rooms = engine.solve, []

    async def solve_all_but_one(task, room):
        rooms.append(room)
        is_unlucky = len(rooms) == unlucky
        return await solve(new_task(solve=":") if is_unlucky else task, room)

    monkeypatch.setattr(engine, "solve", solve_all_but_one)
    assert (await proof_of(engine, new_task())).status == "flaky"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "carry"),
    [("busiest-hour", "files"), ("status-page", "daemons"), ("merge-contacts", "artifacts")],
)
async def test_the_examples_are_proven(engine, tmp_path, name, carry):
    proof = await prove(engine, read_task(EXAMPLES / name), read_registries(tmp_path))
    assert proof.status == "proven", proof.detail
    assert proof.pin.carry == carry
    assert all(proof.pin.guards.model_dump().values())
    assert bool(proof.pin.tools) == (name == "busiest-hour")
