"""Every route, for every role and tier, on day 0, 29 and 30: who gets in, and what gets out."""

import io
import secrets
import time
import zipfile
from collections import defaultdict
from dataclasses import dataclass

import httpx2
import pytest
from fastapi.routing import iter_route_contexts

from bashpar.league.admission import Application
from tests.league.access_rules import ENTRANTS, OWNERS, ROUTES, RUN_ROUTES, STAFF, audiences
from tests.support.backends import QUICKEST
from tests.support.league import League, eventually
from tests.support.records import alter_run

KINDS = ("live", "ranked", "practice", "holdout")
BODIES = {
    "calls": {"tool": "no_such_tool"},
    "give-up": {"reason": ""},
    "mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "room"}},
    "runs": {"course": "no-such-course"},
}
"""By the path's last segment. None of them changes a run, whoever sends it."""


@dataclass(frozen=True)
class Played:
    id: str
    hidden: dict[str, str]
    """Text that appears only in this run, and whose audience it belongs to."""


class Stage:
    """A server with a run of each kind, and a token for each viewer."""

    def __init__(self, league, http):
        self.league, self.http, self.service = league, http, league.service
        self.season = league.freeze()
        self.names = dict.fromkeys(OWNERS, "owner")
        self.names |= {viewer: viewer for viewer in ENTRANTS - OWNERS | STAFF}
        self.tokens = {}
        for name in set(self.names.values()):
            role = name if name in STAFF else "entrant"
            tier = name if name in ENTRANTS else "free"
            self.tokens[name] = league.entrant(name, role, tier).token
        # The live one comes last, since an entrant has one ranked run open at a time.
        self.runs = {kind: self._play(kind) for kind in reversed(KINDS)}

    def viewers(self):
        yield "anonymous"
        for viewer, name in self.names.items():
            if viewer in OWNERS:
                self.service.accounts.change(name, None, viewer.removeprefix("own-"))
            yield viewer

    def set_day(self, day):
        for run in self.runs.values():
            alter_run(self.service, run.id, opened_at=time.time() - day * 86_400)

    def send(self, viewer, route, **values):
        method, template = route.split()
        name = self.names.get(viewer)
        headers = {"accept": "application/json, text/event-stream"}
        headers |= {"authorization": f"Bearer {self.tokens[name]}"} if name else {}
        path = template.format_map(defaultdict(lambda: "missing", values))
        body = None if method == "GET" else BODIES.get(path.rpartition("/")[2], {})
        form = {"token": self.tokens.get(name, "")} if route == "POST /sign-in" else None
        response = self.http.request(method, path, data=form, json=body, headers=headers)
        self.http.cookies.clear()
        assert response.status_code < 500, (viewer, route, response.text)
        if name and path == "/v1/me/token":
            self.tokens[name] = self.service.accounts.rotate(name)
        return response

    def leaks(self, viewer, day, response):
        text = readable(response)
        return [
            (viewer, response.request.url.path, kind, audience)
            for kind, run in self.runs.items()
            for hidden, audience in run.hidden.items()
            if hidden in text and viewer not in audiences(kind, day)[audience]
        ]

    def _play(self, kind):
        command, guess, reason = (secrets.token_hex(8) for _ in range(3))
        nonce = "" if kind == "holdout" else secrets.token_hex(8)
        mode, wait_for = "ranked" if kind == "live" else kind, self.league.wait_for
        course = "sealed" if kind == "holdout" else "one"
        asked = Application(
            entrant="owner", season=self.season, course=course, mode=mode, nonce=nonce
        )
        calls = wait_for(self.league.service.runs.open(asked))
        clue = wait_for(calls.call("bash", {"command": f"cat clue.txt # {command}"}, None))
        wait_for(calls.call("answer", {"word": guess}, None))
        hidden = dict.fromkeys([command, guess, clue.output.strip()], "ledger")
        hidden[calls.run.row.seed] = "seed"
        if kind != "live":
            hidden[reason] = "words"
            wait_for(calls.run.end("gave_up", reason))
            eventually(
                lambda: self.service.run_queries.get(asked.run_id).publication == "published"
            )
        if kind == "holdout":
            alter_run(self.service, asked.run_id, agent={"name": "bot", "version": 1})
        return Played(asked.run_id, hidden)


def readable(response):
    if not response.content.startswith(b"PK"):
        return response.text
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return b"".join(map(archive.read, archive.namelist())).decode(errors="replace")


def got_in(response):
    return response.status_code not in (401, 403)


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with (
        League.embedded(tmp_path_factory.mktemp("access"), sandbox=QUICKEST) as league,
        httpx2.Client(base_url=league.url, trust_env=False, timeout=60) as http,
    ):
        yield Stage(league, http)


def test_every_route_has_a_rule(stage):
    routes = iter_route_contexts(stage.league.server.app.routes)
    served = {f"{method} {route.path}" for route in routes for method in route.methods - {"HEAD"}}
    assert served == ROUTES.keys() | RUN_ROUTES.keys(), "see tests/league/access_rules.py"


def test_each_role_gets_into_its_routes_and_no_others(stage):
    admitted = {route: set() for route in ROUTES}
    for viewer in stage.viewers():
        for route in ROUTES:
            if got_in(stage.send(viewer, route)):
                admitted[route].add(viewer)
    assert admitted == ROUTES


@pytest.mark.parametrize("day", [0, 29, 30])
def test_each_part_of_a_run_reaches_its_audience_and_no_one_else(stage, day):
    stage.set_day(day)
    admitted, leaks = {(kind, route): set() for kind in KINDS for route in RUN_ROUTES}, []
    for viewer in stage.viewers():
        for kind, route in admitted:
            response = stage.send(viewer, route, run_id=stage.runs[kind].id, seq=2)
            leaks += stage.leaks(viewer, day, response)
            if got_in(response):
                admitted[kind, route].add(viewer)
    assert leaks == []
    assert admitted == {key: audiences(key[0], day)[RUN_ROUTES[key[1]]] for key in admitted}


def test_lists_boards_and_other_pages_leak_nothing(stage):
    stage.set_day(0)
    routes = [route for route in ROUTES if route.startswith("GET") and "export" not in route]
    leaks = []
    for viewer in stage.viewers():
        for route in routes:
            for board in ("growth", "holdout") if "{board}" in route else ("",):
                response = stage.send(viewer, route, season=stage.season, name="owner", board=board)
                leaks += stage.leaks(viewer, 0, response)
    assert leaks == []


@pytest.mark.parametrize("kind", ["ranked", "holdout"])
def test_the_text_that_is_looked_for_can_be_found(stage, kind):
    run = stage.runs[kind]
    text = readable(stage.send("auditor", "GET /v1/runs/{run_id}/bundle", run_id=run.id))
    assert [hidden for hidden in run.hidden if hidden not in text] == []
