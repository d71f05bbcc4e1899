"""The Compose stack, on an engine in a network of its own, where this process runs too."""

import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.cluster import ROOT, output_of
from tests.support.deployment import manager_image, play_and_audit, stocked_engine
from tests.support.images import database_image, image_on_debian
from tests.support.league import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

PROXY = b"""ARG BASE
FROM $BASE
RUN apt-get update && apt-get install --yes --no-install-recommends caddy
ENV XDG_DATA_HOME=/data
"""
AUTHORITY = "/data/caddy/pki/authorities/local/root.crt"
UP = ("up", "--detach", "--wait", "--no-build", "--pull", "never")
SEASON = """name = "own"
courses.main.rooms = ["reconcile"]
"""


@pytest.fixture
def engine():
    built = {
        "bashpar-manager": manager_image(),
        "localhost/bashpar-databases:test": database_image(),
        "localhost/bashpar-proxy:test": image_on_debian({"Dockerfile": PROXY}),
    }
    return stocked_engine(built)


@pytest.fixture
def compose(engine, tmp_path):
    folder = shutil.copytree(ROOT / "deploy/compose", tmp_path / "deploy/compose")
    settings = (folder / "env.example").read_text()
    settings = settings.replace("PASSWORD=", f"PASSWORD={secrets.token_hex(8)}@/:")
    (folder / ".env").write_text(f"{settings}ENGINE_SOCKET={engine}\n")
    files = ["-f", "compose.yaml", "-f", Path(__file__).with_name("compose.standins.yaml")]

    def compose(*arguments):
        command = ["docker", "--host", f"unix://{engine}", "compose", *files, *arguments]
        return output_of(*command, cwd=folder, stdin=subprocess.DEVNULL)

    try:
        compose(*UP)
        yield compose
    finally:
        print(compose("logs", "--tail", "60"))
        compose("down", "--volumes")


def test_the_stack_plays_and_audits_a_ranked_course_over_tls(compose, tmp_path, monkeypatch):
    script = f"cat {AUTHORITY} 2>&-; true"
    authority = eventually(lambda: compose("exec", "-T", "proxy", "sh", "-c", script))
    (tmp_path / "authority.crt").write_text(authority)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.crt"))

    def bashpar(*arguments):
        return compose("exec", "-T", "manager", "bashpar", *arguments)

    def replace_manager():
        compose(
            "up", "--detach", "--wait", "--no-build", "--force-recreate", "--no-deps", "manager"
        )

    play_and_audit(bashpar, "https://localhost", replace_manager)


def test_a_season_of_ones_own_is_backed_up_and_restored_on_a_new_stack(compose, tmp_path):
    def bashpar(*arguments):
        return compose("exec", "-T", "manager", "bashpar", *arguments)

    def copy_in(path):
        # The admin is seldom root, and keeps such files private.
        os.chown(path, 1000, 1000)
        path.chmod(0o600)
        compose("cp", path, "manager:/data")

    (season := tmp_path / "own.toml").write_text(SEASON)
    copy_in(season)
    bashpar("season", "freeze", "own.toml", "--seeds", "1")
    frozen = bashpar("season", "show", "own")
    bashpar("backup", "league.zip")
    compose("cp", "manager:/data/league.zip", tmp_path)

    compose("down", "--volumes")
    compose(*UP)
    copy_in(tmp_path / "league.zip")
    compose("stop", "manager")
    compose("run", "--rm", "manager", "bashpar", "restore", "league.zip")
    compose(*UP)
    assert bashpar("season", "show", "own") == frozen


async def test_a_browser_behind_the_proxy_gets_a_secure_cookie_and_can_use_the_console(compose):
    def bashpar(*arguments):
        return compose("exec", "-T", "manager", "bashpar", *arguments)

    eventually(lambda: compose("exec", "-T", "proxy", "sh", "-c", f"cat {AUTHORITY} 2>&-; true"))
    assert bashpar("view").startswith("https://localhost/sign-in/")
    code = json.loads(bashpar("invite", "root", "--role", "admin", "--json"))["code"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        # The proxy's own authority signed its certificate, and Chromium doesn't know that one.
        page = await browser.new_page(base_url="https://localhost", ignore_https_errors=True)
        await page.goto(f"/join/{code}")
        await page.get_by_role("button", name="Join").click()
        await expect(page.locator("main")).to_contain_text("BASHPAR_URL=https://localhost")
        (cookie,) = await page.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")
        await page.goto("/admin/invite")
        await page.get_by_label("Name").fill("ada")
        await page.keyboard.press("Enter")
        await expect(page.locator("#invite")).to_contain_text("https://localhost/join/")
        await browser.close()
