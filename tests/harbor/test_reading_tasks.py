import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.formats.harbor import installs, rewards
from bashpar.formats.harbor.task import Task, read_task, read_tasks, task_folders
from tests.support.harbor import EXAMPLES


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLES / "busiest-hour", tmp_path / "pack/hour")


def test_an_older_file_means_the_same_and_the_canary_is_dropped(folder):
    (folder / "task.toml").write_text(
        'version = "1.0"\n[metadata]\ntags = ["x"]\n[agent]\nuser = 1000\n'
        '[environment]\nmemory = "2G"\nstorage = "512m"\nallow_internet = false\n'
    )
    (folder / "instruction.md").write_text("<!-- a Canary -->\n# canary 2\n\nDo it.\n# canary\n")
    task = read_task(folder)
    found = task.config.environment
    assert (found.memory_mb, found.storage_mb, found.network_mode) == (2048, 512, "no-network")
    assert (task.config.agent.user, task.instruction) == ("1000", "Do it.\n# canary\n")


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("[environment", "task.toml: not valid TOML"),
        ("[environment]\nmemory = 'lots'", "'lots' is no size"),
        ("[agent]\ntimeout_sec = nan", "agent.timeout_sec"),
        ("[environment]\ngpus = 1", "a GPU"),
        ("[environment]\nos = 'Windows'", "needs Windows"),
        ("[[environment.mcp_servers]]\nname = 'x'", "MCP servers"),
        ("[[steps]]\nname = 'one'", "several steps"),
        ("artifacts = [{source = '/x', service = 'db'}]", "several containers"),
        ("artifacts = ['/app/../etc']", "without '..'"),
        ("[verifier.env]\nKEY = '${HOME}'", "the host's HOME"),
        ('[environment]\ndocker_image = "x\\nRUN y"', "docker_image"),
    ],
)
def test_a_task_is_refused_by_name_and_the_rest_goes_on(folder, toml, cause):
    shutil.copytree(folder, folder.with_name("other"))
    (folder / "task.toml").write_text(toml)
    found = dict(read_tasks(task_folders(folder.parent)))
    assert str(found["hour"]).startswith("hour: ")
    assert cause in str(found["hour"])
    assert found["other"].name == "other"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("services: {main: {}, db: {image: x}}", "several containers"),
        ("services: {main: {privileged: true}}", "sets privileged, which"),
        ("services: {main: {volumes: ['/:/host']}}", "sets volumes, which"),
        ("services: {main: {network_mode: host}}", "network_mode: "),
        ("services: {main: {build: {context: /etc}}}", "build: "),
        ("services: {main: {mem_limit: lots}}", "as in 512M"),
        ("services: {main: {command: 'say \"'}}", "command: "),
        ("services: {main: {labels: &a [*a]}}", "docker-compose.yaml"),
        ("services: {main: {labels: &a [x], command: *a}}", "an alias"),
        ("services: {main: [x]}", "not a table"),
        ("services: [", "not valid YAML"),
        pytest.param("#" * 40_000, "32 KB", id="long"),
    ],
)
def test_what_a_compose_file_cant_have_is_named(folder, text, cause):
    (folder / "environment/docker-compose.yaml").write_text(text)
    with pytest.raises(InvalidError, match=f"^hour: .*{cause}"):
        read_task(folder)


def test_a_variable_takes_its_default_and_never_the_hosts_value(folder):
    (folder / "task.toml").write_text("[environment.env]\nA = '${HOME:-x}'\nB = 'a ${HOME}'")
    assert read_task(folder).config.environment.env == {"A": "x", "B": "a ${HOME}"}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: (path / "tests/key").symlink_to(__file__), "leads out of the task"),
        (lambda path: (path / "tests/loop").symlink_to("."), "hour: "),
        (lambda path: os.mkfifo(path / "environment/pipe"), "not a plain file"),
        (lambda path: os.truncate(path / "environment/requests.log", 1 << 40), "256 MB"),
        (lambda path: (path / "tests/test.sh").unlink(), "tests/test.sh is missing"),
        (lambda path: (path / "task.toml").unlink(), "task.toml: No such file"),
        (lambda path: (path / "environment/docker-compose.yaml").touch(), "lists no services"),
    ],
)
def test_files_that_cant_be_a_tasks_are_named(folder, spoil, cause):
    spoil(folder)
    assert cause in str(dict(read_tasks(task_folders(folder.parent)))["hour"])


def test_a_task_travels_whole_and_each_part_has_its_own_hash(folder):
    before = read_task(folder)
    assert Task.decode(before.encode()) == before
    (folder / "solution/solve.sh").write_text("true")
    changed = read_task(folder).digests().items() - before.digests().items()
    assert [part for part, _ in changed] == ["solution"]
    with pytest.raises(InvalidError, match="not a plain file"):
        Task.decode(before.encode().replace(b"requests.log", b"../../../etc"))
    assert task_folders(EXAMPLES.parent / "pack") == []


@pytest.mark.parametrize(
    ("line", "is_prepared"),
    [
        ("apt-get update && apt-get install -y \\\n  curl g++ >/dev/null 2>&1", True),
        ("curl -LsSf https://astral.sh/uv/0.9.5/install.sh | sh", True),
        ("python3 -m pip install pytest==8.4.1 'numpy>=2' --break-system-packages", True),
        ("pip install .", False),
        ("pip install -e app", False),
        ("pip install -r requirements.txt", False),
        ("pip install /app/dist/x", False),
        ("pip install x; pytest", False),
        ("pip install $(cat names)", False),
        ("cd /app\npip install pytest", False),
    ],
)
def test_only_leading_installs_by_name_are_prepared(line, is_prepared):
    script = f"#!/bin/bash\nset -e\n{line}\nsource $HOME/.local/bin/env\npytest\n"
    first, rest = installs.split(script)
    assert (line in first, line in rest) == (is_prepared, not is_prepared)
    assert rest.count("\n") == script.count("\n")


@pytest.mark.parametrize(
    ("name", "content", "passes"),
    [
        ("reward.txt", b" 1.0\n", True),
        ("reward.txt", b"0.99", False),
        ("reward.json", b'{"reward": 1, "style": 0.2}', True),
        ("reward.json", b'{"a": 1, "b": 0}', False),
        *(("reward.txt", each, None) for each in (b"", b"nan", b"inf", b"yes", b"\xff")),
        *(("reward.json", each, None) for each in (b"{}", b"[1]", b'{"a": "1"}', b"[" * 9999)),
    ],
)
def test_only_a_full_reward_passes(name, content, passes):
    if passes is None:
        with pytest.raises(rewards.NoRewardError, match="holds no reward"):
            rewards.parse_reward(name, content)
    else:
        assert rewards.is_full(rewards.parse_reward(name, content)) == passes


@given(st.binary(max_size=40))
def test_a_report_with_anything_after_it_names_no_test_that_didnt_pass(tail):
    report = b'<s><testcase name="a[1]"/><testcase name="a[2]"><skipped/></testcase></s>'
    assert rewards.passed_tests(report + tail) == set()
