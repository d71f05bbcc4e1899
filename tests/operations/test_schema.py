"""Schemathesis sends what the OpenAPI document allows, and what it doesn't, to every route."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.backends import QUICKEST
from tests.support.league import ServerProcess, eventually, solve_course

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

# It would take the fuzzer's own token away.
SKIPPED = "/v1/me/token"


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_no_request_gets_a_500(database, request, tmp_path):
    settings = {"sandbox": QUICKEST}
    if database == "postgres":
        settings["database_url"] = request.getfixturevalue("postgres_url")
    with ServerProcess(tmp_path / "home", **settings) as server:
        server.freeze(tasks={"errands": "demo"})
        entrant = server.entrant()
        done = solve_course(entrant.open_run("two", "ranked"))
        eventually(lambda: done.view().publication == "published")
        known = {"season": "tiny", "task": "errands", "course": "sealed", "name": entrant.name}
        rounds = [
            (entrant, {**known, "run_id": entrant.open_run("one").id}),
            (entrant, {}),
            (server.admin, {}),
            (server.admin, {**known, "run_id": done.id}),
        ]
        for client, real in rounds:
            fuzz(server.url, client.token, real, tmp_path)
    assert "traceback" not in server.log.read_text()


def fuzz(url, token, real, folder):
    """Real names and ids in the paths let requests get past the first 404."""
    lines = ["[parameters]", *(f'"path.{name}" = "{value}"' for name, value in real.items())]
    lines += ["[checks.not_a_server_error]", 'expected-statuses = ["2xx", "3xx", "4xx"]']
    (folder / "schemathesis.toml").write_text("\n".join(lines))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {token}", "--checks", "not_a_server_error"]
    command += ["--exclude-path-regex", SKIPPED, "--phases", "coverage,fuzzing", "--seed", "1"]
    command += ["--max-examples", "15", "--suppress-health-check", "all", "--request-timeout", "60"]
    command += ["--warnings", "off"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
