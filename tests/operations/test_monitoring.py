"""Metrics, and a log that holds no secret."""

import json
import sqlite3
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families

from tests.support.backends import QUICKEST
from tests.support.league import ServerProcess, eventually, solve_room


def test_a_run_shows_in_the_metrics_and_the_log_and_its_secrets_do_not(tmp_path):
    with ServerProcess(tmp_path / "home", sandbox=QUICKEST) as server:
        server.freeze()
        entrant = server.entrant()
        run = entrant.open_run("two", "ranked")
        word = run.bash("touch crash-the-referee; cat clue.txt").output.strip()[::-1]
        run.submit(word="wrong")
        run.bash("rm crash-the-referee")
        solve_room(run)
        run.give_up("a private reason")
        eventually(lambda: run.view().publication == "published")
        text = b"".join(server.admin.lines("GET", "/metrics")).decode()

    values = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values["bashpar_call_seconds_count", "verdict"] == 2
    assert values["bashpar_runs_ended_total", "gave_up", "ranked"] == 1
    assert values["bashpar_runs_ended_total", "ranked", "void"] == 0
    assert values["bashpar_runs", "live"] == values[("bashpar_held_runs",)] == 0

    log = server.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert [line["message"] for line in lines if line.get("id") == run.id] == [
        "run opened",
        "run ended",
    ]
    with closing(sqlite3.connect(server.home / "bashpar.db")) as database:
        query = "SELECT seed, secret, signing_key FROM run, secret, installation"
        hidden = [value for row in database.execute(query) for value in row]
    for secret in *hidden, word, entrant.token, server.admin.token, "a private reason":
        assert secret not in log + text
