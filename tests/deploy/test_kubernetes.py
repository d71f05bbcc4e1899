"""The manifests, on a real cluster: two managers on PostgreSQL, with only their own rights."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import docker
import pytest

from bashpar.content import shipped
from bashpar.formats.courses.pack import load_room
from bashpar.formats.courses.scripted import solve_room
from bashpar.sandbox import images
from tests.support import hosted, league
from tests.support.cluster import (
    NODE,
    ROOT,
    ROOT_ROOMS,
    allow_own_images,
    kubectl,
    kubectl_command,
    load_image,
    network_policy_enforced,
)
from tests.support.deployment import invited, manager_image, play_and_audit, stocked_engine
from tests.support.harbor import new_task, write_task
from tests.support.images import database_image, sandbox_image
from tests.support.league import League, eventually
from tests.support.services import free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
IN_BASHPAR = ("--namespace", "bashpar")
BUILDER_PORT = 2376
SOLVING = """room 'echo 42 >answer'; pip --version; post calls '{"tool": "submit", "args": {}}'"""


def start_database():
    password = secrets.token_hex(8)
    image = load_image(database_image(), "bashpar-databases")
    settings = [f"--env={each}" for each in (f"PASSWORD={password}", "ADDRESS=*", "PORT=5432")]
    kubectl("run", "database", f"--image={image}", *settings, "--", "start-postgres")
    kubectl("wait", "--for=condition=Ready", "--timeout=120s", "pod/database")
    address = kubectl("get", "pod/database", "--output", "jsonpath={.status.podIP}")
    return f"postgresql://bashpar:{password}@{address}/bashpar"


def builders_keys():
    """The node's own certificate serves both ends of the builder's TLS."""
    state = Path(os.environ["BASHPAR_TEST_CLUSTER"]) / "state"
    return {"ca": state / "ca.crt", "cert": state / "server.crt", "key": state / "server.key"}


def overlay(folder):
    """Add what an admin would, and what this cluster lacks: a volume, and a route to its API."""
    data = folder / "data"
    data.mkdir()
    data.chmod(0o777)
    volume = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"]}
    volume |= {"hostPath": {"path": str(data)}}
    kind = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "data"}}
    (folder / "volume.json").write_text(json.dumps({**kind, "spec": volume}))
    name, _, digest = load_image(manager_image(), "bashpar-manager").partition("@")
    settings = [f"KUBERNETES_SERVICE_HOST={NODE}", "KUBERNETES_SERVICE_PORT=6443"]
    settings += [f"BASHPAR_KUBERNETES_IMAGE={os.environ['BASHPAR_KUBERNETES_IMAGE']}"]
    settings += [f"DOCKER_HOST=tcp://{NODE}:{BUILDER_PORT}"]
    settings += ["DOCKER_TLS_VERIFY=1", "DOCKER_CERT_PATH=/builder"]
    keys = [f"{name}.pem={path.read_text()}" for name, path in builders_keys().items()]
    private = [f"BASHPAR_DATABASE_URL={start_database()}"]
    private += map("=".join, allow_own_images().items())
    return {
        "resources": [os.path.relpath(ROOT / "deploy/kubernetes", folder), "volume.json"],
        "replicas": [{"name": "manager", "count": 2}],
        "images": [
            {"name": "registry.example.com/bashpar-manager", "newName": name, "digest": digest}
        ],
        "configMapGenerator": [
            {"name": "settings", "namespace": "bashpar", "behavior": "merge", "literals": settings}
        ],
        "secretGenerator": [
            {"name": "secrets", "namespace": "bashpar", "literals": private},
            {"name": "builder", "namespace": "bashpar", "literals": keys},
        ],
    }


@pytest.fixture(scope="module")
def builder():
    """An engine for the managers. It can't download, so it is given the hosted agents' image."""
    engine = docker.from_env()
    context = {"Dockerfile": (shipped() / "sandbox-images/python/Dockerfile").read_bytes()}
    python = engine.images.get(images.build_on(engine, sandbox_image(), context))
    socket = stocked_engine({tag: tag for tag in python.tags})
    listening = f"OPENSSL-LISTEN:{BUILDER_PORT},bind={NODE},fork,reuseaddr,"
    listening += "cafile={ca},cert={cert},key={key}".format(**builders_keys())
    with subprocess.Popen(["socat", "-t", "600", listening, f"UNIX:{socket}"]) as relay:
        yield
        relay.terminate()


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, builder):
    folder = tmp_path_factory.mktemp("overlay")
    (folder / "kustomization.yaml").write_text(json.dumps(overlay(folder)))
    kubectl("apply", "--kustomize", folder)
    with network_policy_enforced():
        yield
    kubectl(*IN_BASHPAR, "delete", "deployment/manager")


class Managers:
    """Both managers behind one address, which leads to the first until that one is lost."""

    def __init__(self, door):
        kubectl(*IN_BASHPAR, "rollout", "status", "--timeout=300s", "deployment/manager")
        self._first, self._second = kubectl(*IN_BASHPAR, "get", "pods", "--output=name").split()
        self._door, self._port = door, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        door.enter_context(forwarding(self._port, self._first))

    def bashpar(self, *arguments):
        return kubectl(*IN_BASHPAR, "exec", self._second, "--", "bashpar", *arguments)

    def lose_one(self):
        self._door.close()
        kubectl(*IN_BASHPAR, "delete", self._first)
        self._door.enter_context(forwarding(self._port, self._second))


@pytest.fixture
def managers(deployment):
    try:
        with ExitStack() as door:
            yield Managers(door)
    finally:
        print(kubectl(*IN_BASHPAR, "logs", "--selector", "app=manager", "--tail", "60"))


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("tasks") / "answer", new_task()).parent


@pytest.fixture
def hosts(managers, tmp_path):
    """The installation, as an admin on another machine has it."""
    with invited(managers.bashpar, managers.url, f"admin-{secrets.token_hex(4)}", "admin") as admin:
        return League(tmp_path, managers.url, admin.token)


@contextmanager
def forwarding(port, pod):
    command = kubectl_command(*IN_BASHPAR, "port-forward", pod, f"{port}:8470")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"Forwarding")
            yield
        finally:
            process.terminate()


def test_the_cluster_plays_and_audits_a_ranked_course_through_the_loss_of_a_manager(managers):
    play_and_audit(managers.bashpar, managers.url, managers.lose_one)


def test_rooms_with_images_of_their_own_are_played_audited_and_backed_up(
    managers, hosts, pack, tmp_path
):
    seeded = {"packs": [str(ROOT / "examples/pack")], "rooms": ["restore"]}
    courses = {"tasks": {"packs": [str(pack)]}, "seeded": seeded}
    season = hosts.freeze("own", isolation="container", courses=courses)
    entrant = hosts.entrant()
    room = entrant.open_run("seeded", season=season)
    solve_room(room, load_room(ROOT / "examples/pack", "restore"))
    task = entrant.open_run("tasks", season=season)
    assert task.submit().verdict == "failed"
    task.bash("echo 42 >answer; echo $EUID >/etc/note")
    managers.lose_one()
    assert task.bash("cat /etc/note").output == "0\n"
    assert task.submit().verdict == "cleared"
    for run in room, task:
        eventually(lambda run=run: run.view().publication == "published", timeout_s=300)
        assert run.view().status == "cleared"
    assert verdicts(managers.bashpar("audit", task.id, "--json")) == ["passed"] * 2

    # A stranger, with a Docker engine and no cluster, grades it again in the same image.
    hosts.admin.download(f"/v1/runs/{task.id}/bundle", tmp_path / "run.zip")
    home, engine = tmp_path / "stranger", {"sandbox": "docker"}
    league.bashpar("season", "export", season, "-o", tmp_path / "export.zip", **client(hosts))
    assert (
        "the engine has it"
        in league.bashpar("audit", tmp_path / "export.zip", home=home, **engine).stdout
    )
    audit = league.bashpar("audit", tmp_path / "run.zip", "--json", home=home, **engine)
    assert verdicts(audit.stdout) == ["passed"] * 2
    assert "left out" not in managers.bashpar("backup", "/data/backup.zip")


def verdicts(audit):
    return [each["status"] for each in json.loads(audit)["checks"] if each["name"] == "verdict"]


def client(hosts):
    return {"home": hosts.home, "url": hosts.url, "token": hosts.admin.token}


def test_an_agent_with_its_own_image_plays_a_holdout_round(managers, hosts, pack):
    courses = {"finals": {"packs": [str(pack)], "holdout": True}}
    season = hosts.freeze("round", isolation="container", courses=courses, rules={"round_seeds": 2})
    entrant = hosts.entrant()
    hosted.submit(entrant, SOLVING, image="python", build="python3 -m venv own")
    schedule = hosted.book(hosts, "holdouts", "finals", [entrant], season=season)
    eventually(lambda: hosted.show(hosts.admin, schedule).state == "done", timeout_s=600)
    runs = hosted.runs_of(hosts, schedule)
    assert [(run.status, run.to_par) for run in runs] == [("cleared", -3)] * 4
    assert "pip " in hosted.log_of(hosts.admin, runs[0])


def test_an_eval_loses_and_doubles_no_run_when_a_manager_is_lost(managers, hosts):
    season = hosts.freeze("evals", isolation="container")
    entrant = hosts.entrant()
    hosted.submit(entrant, "solve")
    playing = entrant.start_eval("bot", season=season, course="one", seeds="1-8", concurrency=3)
    eventually(lambda: playing.progress().live, timeout_s=300)
    managers.lose_one()
    report = playing.wait()
    assert sorted((int(it.seed), it.status) for it in report.cells) == [
        (n, "cleared") for n in range(1, 9)
    ]
    assert report.void == []
    assert len(entrant.get(f"/v1/runs?season={season}", list)) == 8


def test_a_backup_is_restored_into_a_new_database_but_not_over_one_in_use(deployment, tmp_path):
    def bashpar(*arguments):
        kubectl(*IN_BASHPAR, "rollout", "status", "--timeout=300s", "deployment/manager")
        return kubectl(*IN_BASHPAR, "exec", "deployment/manager", "--", "bashpar", *arguments)

    def restore():
        kubeconfig = f"KUBECONFIG={os.environ['BASHPAR_TEST_CLUSTER']}/kubeconfig"
        command = ["env", kubeconfig, ROOT / "deploy/kubernetes/restore", tmp_path / "league.zip"]
        return subprocess.run(command, capture_output=True, text=True)

    bashpar("season", "freeze", "demo", "--seeds", "1")
    frozen = bashpar("season", "show", "demo")
    bashpar("backup", "league.zip", "--no-images")
    pod = kubectl(*IN_BASHPAR, "get", "pods", "--output=jsonpath={.items[0].metadata.name}")
    kubectl(*IN_BASHPAR, "cp", f"{pod}:league.zip", tmp_path / "league.zip")

    refused = restore()
    assert (refused.returncode, "is in use" in refused.stderr) == (1, True), refused.stderr
    assert bashpar("season", "show", "demo") == frozen

    kubectl(*IN_BASHPAR, "scale", "deployment/manager", "--replicas=0")
    kubectl(*IN_BASHPAR, "wait", "--for=delete", "--timeout=120s", "pods", "--all")
    emptying = "DROP SCHEMA public CASCADE; CREATE SCHEMA public"
    psql = f"PGPASSWORD=$PASSWORD psql --host 127.0.0.1 --username bashpar --command '{emptying}'"
    kubectl("exec", "database", "--", "sh", "-c", psql)
    kubectl(*IN_BASHPAR, "scale", "deployment/manager", "--replicas=2")
    restored = restore()
    assert restored.returncode == 0, restored.stderr
    assert bashpar("season", "show", "demo") == frozen
    assert len(kubectl(*IN_BASHPAR, "get", "pods", "--output=name").split()) == 2


def test_the_manager_has_no_right_beyond_its_rooms_pods(deployment):
    def may(*request):
        manager = "--as=system:serviceaccount:bashpar:manager"
        asked = subprocess.run(
            kubectl_command("auth", "can-i", manager, *request), capture_output=True
        )
        return {b"yes": True, b"no": False}[asked.stdout.split()[0]]

    assert not may("create", "pods", *IN_BASHPAR)
    assert not may("get", "secrets", *IN_BASHPAR)
    for namespace in "bashpar-rooms", ROOT_ROOMS:
        rooms = f"--namespace={namespace}"
        assert may("create", "pods", rooms)
        assert not may("get", "secrets", rooms)
        assert not may("get", "pods", "--subresource=log", rooms)
        assert not may("create", "pods", "--subresource=exec", rooms)
        assert not may("delete", "networkpolicies", rooms)
        assert not may("patch", f"namespaces/{namespace}", rooms)
