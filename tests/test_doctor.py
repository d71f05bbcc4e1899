"""`bashpar doctor` tells what works, and names the fix for what doesn't."""

import json

import pytest

from bashpar.doctor import examine
from bashpar.settings import Settings
from tests.support.backends import BACKENDS, QUICKEST
from tests.support.league import bashpar
from tests.support.registry import registry
from tests.support.services import free_port


async def findings(**settings):
    settings = Settings(**{"sandbox": QUICKEST, **settings})
    return {finding.check: finding async for finding in examine(settings)}


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")


def test_a_healthy_machine_passes_and_gets_no_installation(tmp_path):
    report = json.loads(bashpar("doctor", "--json", home=tmp_path / "new").stdout)
    checks = {each["check"]: each for each in report["checks"]}
    assert report["ok"]
    assert set(checks) == {"data folder", *BACKENDS}
    assert checks["docker"]["status"] == "ok"
    assert "in use" in checks["docker"]["detail"]
    assert not (tmp_path / "new").exists()


def test_a_missing_engine_that_was_asked_for_fails_with_the_fix(tmp_path, no_engine):
    done = bashpar("doctor", home=tmp_path, sandbox="docker", check=False)
    assert done.returncode == 1
    assert "broken   docker" in done.stdout
    assert "fix: Start Docker" in done.stdout


@pytest.mark.parametrize("sandbox", ["auto", "docker"])
async def test_podman_is_refused_by_name(monkeypatch, sandbox):
    """These are the fields that matter of what Podman 4.3 answers."""
    said = {"/version": {"ApiVersion": "1.41"}, "/v1.41/info": {"BuildahVersion": "1.28.2"}}
    with registry(
        {path: (200, {}, json.dumps(it).encode()) for path, it in said.items()}
    ) as podman:
        monkeypatch.setenv("DOCKER_HOST", podman.url)
        found = (await findings(sandbox=sandbox))["docker"]
    assert (found.status, found.detail.split(",")[0]) == ("broken", "the engine is Podman")


async def test_with_no_sandbox_at_all_each_has_its_fix(no_engine, monkeypatch, tmp_path):
    if QUICKEST in BACKENDS:
        found = await findings(sandbox="auto")
        assert found["docker"].status == "warning"
        assert "in use" in found[QUICKEST].detail
    monkeypatch.setenv("PATH", str(tmp_path))
    found = await findings(sandbox="auto")
    assert [found[name].status for name in BACKENDS] == ["broken"] * len(BACKENDS)
    assert all("apt install" in found[name].fix for name in BACKENDS)


async def test_a_data_folder_that_is_a_file_is_broken(tmp_path):
    (tmp_path / "file").touch()
    assert (await findings(home=tmp_path / "file"))["data folder"].status == "broken"


async def test_a_database_is_tried_and_its_password_is_never_shown(postgres_url):
    assert (await findings(database_url=postgres_url))["database"].detail.startswith("PostgreSQL")
    for url in (f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x", "mysql://me:hunter2@x/y"):
        found = (await findings(database_url=url))["database"]
        assert found.status == "broken"
        assert "hunter2" not in repr(found)


async def test_an_entrant_is_told_about_their_server_and_needs_no_engine(
    quick_league, no_engine, monkeypatch
):
    entrant = quick_league.entrant()
    monkeypatch.setenv("BASHPAR_URL", quick_league.url)
    monkeypatch.setenv("BASHPAR_TOKEN", entrant.token)
    found = await findings(sandbox="docker")
    assert found["server"].detail.endswith(f"knows you as {entrant.name}")
    assert found["docker"].status == "warning"
    monkeypatch.setenv("BASHPAR_TOKEN", "wrong")
    assert (await findings(sandbox="docker"))["server"].status == "broken"


PROVIDER = """[providers.acme]
base_url = "https://models.example.org/v1"
apis = ["chat"]
models = ["unheard-of"]
key_env = "ACME_KEY"
"""


async def test_a_providers_missing_key_and_price_are_named(tmp_path, monkeypatch):
    async def said():
        found = examine(Settings(sandbox=QUICKEST, home=tmp_path))
        return [(each.status, each.detail) async for each in found if each.check == "providers"]

    (tmp_path / "providers.toml").write_text(PROVIDER)
    (_, key), (_, price) = await said()
    assert "acme: $ACME_KEY holds no usable key" in key
    assert "no known price for unheard-of" in price
    monkeypatch.setenv("ACME_KEY", "made-up")
    (tmp_path / "providers.toml").write_text(f"{PROVIDER}allow_unpriced = true")
    assert await said() == [("ok", "providers.toml is valid")]


async def test_a_settings_file_that_cannot_be_read_is_broken(tmp_path):
    checks = "providers", "hosting", "servers"
    for check in checks:
        (tmp_path / f"{check}.toml").write_text("misspelt = 1")
    found = await findings(home=tmp_path)
    for check in checks:
        assert (found[check].status, "misspelt" in found[check].detail) == ("broken", True)
