"""Builds: their downloads, their output, and the work that later versions keep."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from bashpar.agents.hosted import images, versions
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.policy import AgentLimits
from bashpar.agents.hosted.shapes import BuildEvent, ShellCommand, ShellReply
from bashpar.agents.hosted.upload import File
from bashpar.cli.agents import build
from bashpar.errors import InvalidError, NotFoundError, TooLargeError
from bashpar.sandbox import images as engine_images
from bashpar.store.tables.agents import AgentRow
from tests.support.backends import QUICKEST
from tests.support.hosted import TOOLS, log_of, play, set_policy, submit, zipped
from tests.support.league import ServerProcess, bashpar, eventually
from tests.support.provider import Reply
from tests.support.registry import registry

STAMP = "head -c8 /dev/urandom | base64 >stamp"


def shell_of(client, name="bot"):
    path = f"/v1/agent-shells/{client.post(f'/v1/agents/{name}/shell', None, ShellReply).shell}"
    return lambda command: client.post(path, ShellCommand(command), ShellReply)


def layer_of(host, client):
    return versions.find_agent(host.service.database, client.name, "bot").layer


def test_a_build_reaches_only_the_listed_registries_and_its_work_reaches_the_run(host, ada):
    pages = {"/tool.sh": (200, {}, b"echo the tool works")}
    with registry(pages) as listed, registry(pages) as unlisted:
        set_policy(host, registries={"npm": listed.url})
        install = """
            mkdir -p .local/bin; curl -sf ${npm_config_registry}tool.sh >.local/bin/tool
            chmod +x .local/bin/tool; ln -s tool .local/bin/linked; id -u >user
        """
        submit(ada, "[ $BASHPAR_START = 1 ] && solve; linked; cat user", build=install)
        with pytest.raises(InvalidError, match=f"was refused {unlisted.url}/tool.sh"):
            submit(ada, "true", build=f"curl -sf {unlisted.url}/tool.sh")
    assert (listed.asked, unlisted.asked) == (["/tool.sh"], [])
    assert log_of(ada, play(ada)).startswith("the tool works\n1000\n")


def test_a_builds_downloads_are_bounded(host, ada):
    with registry({"/big": (200, {}, bytes(300_000))}) as server:
        set_policy(host, download_mb=0.1, registries={"npm": server.url})
        with pytest.raises(TooLargeError, match=r"downloads is 0\.1 MB"):
            submit(ada, "true", build="curl -so big ${npm_config_registry}big || true")


def test_a_build_runs_again_only_when_something_that_it_touched_changes(host, ada):
    files = dict.fromkeys(["read", "moved/a", "removed", "appended", "code/main"], "1")
    command = f"cat read; mv moved there; ln -s there moved; rm removed; echo 2 >>appended; {STAMP}"
    layers = []
    for change in ({}, {"read": "2"}, {"moved/a": "2"}, {"appended": "2"}, {"new": "2"}):
        submit(ada, "true", files | change, build=command)
        layers.append(layer_of(host, ada))
    assert len(set(layers)) == len(layers)
    used = ada.disk_usage().agent_bytes
    submit(ada, "false", files | {"code/main": "2"}, build=command)
    assert layer_of(host, ada) == layers[0]
    assert ada.disk_usage().agent_bytes > used
    for version in range(1, 6):
        ada.delete_agent(f"bot@{version}")
    look = shell_of(ada)("cat code/main read moved/a appended; tail -c5 agent.sh; ls removed")
    assert look.output.startswith("21112\nfalsels: cannot access")
    bob = host.entrant()
    submit(bob, "true", files, build=command)
    assert layer_of(host, bob) != layers[0]


def test_the_first_build_of_an_image_holds_up_no_agent_that_needs_another(league, monkeypatch):
    began, over, build_on = threading.Event(), threading.Event(), engine_images.build_on

    def slowly(client, base, context, *more, **options):
        if b"python3-pip" not in context["Dockerfile"]:
            return build_on(client, base, context, *more, **options)
        began.set()
        over.wait(200)
        return base

    monkeypatch.setattr(engine_images, "build_on", slowly)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(submit, league.entrant(), "true", build="true")
        try:
            assert began.wait(200)
            assert submit(league.entrant(), "true", build="true", image="base").version == 1
            assert not waiting.done()
        finally:
            over.set()
    assert waiting.result().version == 1


def test_deleting_the_last_version_frees_its_layer(host, ada):
    before = set(host.home.glob("blobs/owned/*"))
    submit(ada, "true", build=STAMP)
    ada.delete_agent("bot@1")
    eventually(lambda: set(host.home.glob("blobs/owned/*")) <= before)
    assert ada.disk_usage().used_bytes == 0


def test_a_version_stored_as_one_archive_by_the_first_release_plays(host, ada, tmp_path):
    (tmp_path / "agent.sh").write_text(f"{TOOLS}solve")
    whole = subprocess.run(["tar", "-czC", tmp_path, "."], check=True, capture_output=True).stdout
    blob = host.service.blobs.put(whole)
    manifest = {"name": "bot", "harness": "custom", "command": "bash agent.sh", "build": "true"}
    manifest |= dict.fromkeys(["model", "effort", "instructions", "image"])
    limits = AgentLimits(work_mb=768).model_dump()
    named = {"entrant": ada.name, "name": "bot", "version": 1, "sha256": blob, "submitted_at": 0}
    stored = {"source_blob": blob, "built_blob": blob, "stored_bytes": len(whole)}
    with host.service.database.write() as session:
        session.add(AgentRow(**named, **stored, manifest=manifest, image=None, limits=limits))
    assert play(ada).status == "cleared"


@pytest.mark.slow
def test_a_shell_is_reached_through_any_manager(host, ada):
    submit(ada, "true")
    path = f"/v1/agent-shells/{shell_of(ada)('true').shell}"
    with ServerProcess(host.home, sandbox=QUICKEST) as other:
        client = other.client(ada.token)
        assert client.post(path, ShellCommand("pwd"), ShellReply).output == "/work/agent\n"
        client.request("DELETE", path, None, type(None))
        with pytest.raises(NotFoundError, match="no such shell"):
            client.post(path, ShellCommand("pwd"), ShellReply)


def test_a_builds_output_comes_while_it_runs(host, ada, capsys):
    pages = {}
    with registry(pages) as server:
        set_policy(host, registries={"npm": server.url})
        command = f"echo waiting; until curl -sf {server.url}/go; do sleep 0.1; done"
        archive = zipped({"agent.toml": f"name='bot'\ncommand='true'\nbuild='{command}'"})
        events = []
        for line in ada.lines("POST", "/v1/agent-builds", archive):
            events.append(msgspec.json.decode(line, type=BuildEvent))
            pages["/go"] = 200, {}, b"released"
    assert events[0].output == "waiting\n"
    assert "released" in "".join(event.output for event in events)
    assert events[-1].agent.version == 1
    with pytest.raises(InvalidError, match="exit code 3"):
        build(ada, zipped({"agent.toml": "name='bot'\ncommand='true'\nbuild='echo why; exit 3'"}))
    assert "why" in capsys.readouterr().err


def test_a_shell_keeps_its_state_and_belongs_to_its_entrant(host, ada):
    submit(ada, "true", {"sub/note": "hello"})
    first = shell_of(ada)
    opened = first("cd sub; export WHO=ada; exit 4")
    assert (opened.exit_code, first("echo $WHO $(cat note)").output) == (4, "ada hello\n")
    assert first("if (").exit_code == 2
    with pytest.raises(NotFoundError, match="no such shell"):
        host.entrant().post(f"/v1/agent-shells/{opened.shell}", ShellCommand("true"), ShellReply)
    login = {"url": ada.url, "token": ada.token}
    done = bashpar("agent", "shell", "bot", "-c", "cat sub/note", home=host.home, **login)
    assert done.stdout == "hello"
    with pytest.raises(NotFoundError, match="no such shell"):
        first("true")


def test_an_agent_may_use_each_model_that_it_declares_and_no_other(host, ada, provider):
    provider.configure(host.home, models=["mock", "small", "other"])
    provider.script = lambda _: Reply("OK.")
    script = """
        for model in $BASHPAR_MODELS other; do curl -so /dev/null -w '%{http_code} ' \
            $OPENAI_BASE_URL/chat/completions -d '{"model": "'$model'", "messages": []}'; done
        sleep 0.2; solve
    """
    assert submit(ada, script, models=["mock", "small"]).model == "mock + small"
    run = play(ada)
    assert log_of(ada, run).startswith("200 200 403 ")
    assert run.agent["model"] == "mock + small"
    with pytest.raises(InvalidError, match="missing"):
        submit(ada, script, model="mock", models=["missing"])


@pytest.mark.parametrize(
    ("manifest", "code", "image"),
    [
        ({}, "npm install", "base"),
        (
            {"build": "pip install a", "model": "claude-opus-4-8"},
            "use('claude-opus-4-8')",
            "python",
        ),
        ({"build": "npm ci"}, "", "full"),
        ({"build": "bash code"}, "pip install a && npm ci", "full"),
        ({"build": "pip install a"}, "subprocess.run(['rg', word])", "full"),
        ({"build": "pip install a", "image": "python"}, "for node in tree", "python"),
    ],
)
def test_an_agent_gets_the_smallest_image_that_has_its_programs(manifest, code, image):
    declared = AgentManifest(name="bot", command="true", **manifest)
    assert images.choose(declared, {"code": File(code.encode(), False)})[0] == image


def test_limits_that_leave_less_room_than_the_default_work_folder_still_hold():
    assert AgentLimits(memory_mb=1800).work_mb == 838
    assert AgentLimits(tmp_mb=768).work_mb == 768
