"""Walks every route, page and MCP tool that the app has, looking for what a holdout seals."""

import io
import itertools
import re
import shutil
import zipfile
from dataclasses import replace

import httpx2
from fastapi.routing import iter_route_contexts

from bashpar.rules.access import DAY_SECONDS
from bashpar.rules.seeds import room_seed
from bashpar.store.tables.core import SecretRow
from tests.support.backends import QUICKEST
from tests.support.hosted import book, finished, log_of, runs_of, submit
from tests.support.league import TINY, League, eventually, tiny_course
from tests.support.provider import USAGE, Reply
from tests.support.records import alter_run

TIERS = ("free", "member", "unlimited")
WORDS = {
    "room": "sealed_room",
    "brief": "sealed-brief",
    "source": "sealed-source",
    "film": "sealed_goal",
    "argument": "sealed-argument",
    "result": "sealed-result",
    "snapshot": "sealed-snapshot",
    "model's reply": "sealed-reply",
    "log": "sealed-log",
    "reason": "sealed-reason",
    "tokens": "7654321",
}
AGENT = """
    echo sealed-log; ask
    room 'echo sealed-$(echo result); echo sealed-$(echo snapshot) >kept'
    post calls '{"tool": "sealed_goal", "args": {"word": "sealed-argument"}}'
    echo waiting; %s; post give-up '{"reason": "sealed-reason"}'
"""
MCP_HEADERS = {"accept": "application/json, text/event-stream"}


def private_pack(folder):
    """The riddle, under words that nothing else on the server has."""
    room = folder / "rooms/sealed_room"
    shutil.copytree(TINY / "rooms/riddle", room)
    (folder / "referees").mkdir()
    referee = (TINY / "referees/riddle.py").read_text()
    (folder / "referees/sealed_room.py").write_text(f"{referee}# sealed-source\n")
    edits = [("room.toml", '"answer"', '"sealed_goal"'), ("generator.py", "The", "sealed-brief")]
    for name, old, new in edits:
        (room / name).write_text((room / name).read_text().replace(old, new, 1))
    return {"rooms": ["sealed_room"], "packs": [str(folder)], "holdout": True}


def readable(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content.decode(errors="replace").replace(",", "")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return "\n".join(name + readable(archive.read(name)) for name in archive.namelist())


class Walker:
    def __init__(self, league, schedules, runs):
        self.league, self.runs = league, list(dict.fromkeys(run.id for run in runs))
        self.mcp_tools = set()
        self.routes = [
            (method, route.path)
            for route in iter_route_contexts(league.server.app.routes)
            for method in sorted(route.methods - {"HEAD"})
        ]
        # These end the token that they are sent with.
        self.routes.sort(key=lambda route: route[1] == "/v1/me/token")
        self.values = {
            "run_id": self.runs,
            "schedule_id": [each.id for each in schedules],
            "season": ["tiny"],
            "course": ["finals"],
            "task": ["finals"],
            "board": ["holdout", "growth", "absolute", "tokens"],
            "name": [runs[0].entrant, "bot"],
            "seq": [1, 5],
        }

    def replies(self, client, methods=("GET", "POST", "PUT", "PATCH", "DELETE")):
        """Yield each request in words, with all of its reply."""
        headers = {"authorization": f"Bearer {client.token}"} if client.token else {}
        with httpx2.Client(base_url=self.league.url, headers=headers, timeout=120) as web:
            for method, template in (route for route in self.routes if route[0] in methods):
                names = re.findall(r"{(\w+)}", template)
                for values in itertools.product(*(self.values.get(name, ["x"]) for name in names)):
                    path = template.format(**dict(zip(names, values, strict=True)))
                    for options in self._requests(web, method, path):
                        reply = web.request(method, path, **options)
                        assert reply.status_code < 500, (method, path, options, reply.text)
                        text = f"{dict(reply.headers)} {readable(reply.content)}"
                        yield f"{method} {path} {options}", text

    def _requests(self, web, method, path):
        if method == "GET":
            named = {"season": "tiny", "course": "finals"}
            more = [] if "/runs/" in path else [{"params": named | {"format": "csv"}}]
            return [{}, *more]
        asked = {"season": "tiny", "course": "finals", "tool": "bash", "args": {"command": "ls"}}
        bodies = [asked, asked | {"repeat_of": self.runs[0]}, {"reason": "let me see"}]
        if not path.endswith("/mcp"):
            return [{"json": body} for body in bodies]
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        listed = web.post(path, json=listing, headers=MCP_HEADERS).json().get("result", {})
        schemas = {tool["name"]: tool["inputSchema"] for tool in listed.get("tools", [])}
        self.mcp_tools |= schemas.keys()
        calls = [
            {
                "name": name,
                "arguments": {key: each[key] for key in each.keys() & schema["properties"]},
            }
            for name, schema in (schemas or {"room": {"properties": {}}}).items()
            for run in self.runs
            for known in [asked | {"run": run, "command": "ls", "path": "kept", "content": ""}]
            for each in [known | {"reason": "let me see"}, known | {"repeat_of": run}]
        ]
        requests = [listing, *(listing | {"method": "tools/call", "params": c} for c in calls)]
        unique = {str(request): request for request in requests}.values()
        return [{"json": request, "headers": MCP_HEADERS} for request in unique]


def test_no_route_page_or_tool_shows_an_entrant_what_a_holdout_seals(tmp_path, provider):
    usage = replace(USAGE, input=int(WORDS["tokens"]) - USAGE.tokens + USAGE.input)
    provider.script = lambda _: Reply("sealed-reply", usage=usage)
    with League.embedded(tmp_path / "home", sandbox=QUICKEST) as league:
        league.freeze(
            courses={"main": tiny_course("tally"), "finals": private_pack(tmp_path / "p")},
            rules={"round_seeds": 1},
        )
        provider.configure(league.home, holdouts=True)
        entrants = [league.entrant(tier=tier) for tier in TIERS]
        for entrant in entrants:
            submit(entrant, AGENT % "true", model="mock")
        over = finished(league, book(league, "holdouts", "finals", entrants))
        submit(entrants[-1], AGENT % "sleep 600", model="mock")
        going = book(league, "holdouts", "finals", entrants[-1:], new_round=True)
        live = eventually(lambda: [run for run in runs_of(league, going) if run.status == "live"])
        eventually(lambda: "waiting" in log_of(league.admin, live[0]))
        runs = [entry.run for entry in over.entries]
        service = league.service
        # Any other ledger would be open to everyone at this age.
        alter_run(service, runs[0].id, opened_at=runs[0].opened_at - 31 * DAY_SECONDS)
        with service.database.read() as session:
            secret = session.get_one(SecretRow, ("tiny", "finals")).secret
        sealed = WORDS | {"seed": runs[0].seed, "live seed": live[0].seed}
        hidden = sealed | {"room's seed": room_seed(runs[0].seed, 0), "secret": secret}
        walker = Walker(league, [over, going], [runs[0], *live])

        seen = "".join(text for _, text in walker.replies(league.entrant(role="auditor"), ["GET"]))
        assert [what for what, word in sealed.items() if word not in seen] == []

        own_runs = zip([league.client(), *entrants], [over.entries[0].repeat, *runs], strict=True)
        for viewer, own in own_runs:
            walker = Walker(league, [over, going], [own, runs[0], *live])
            leaks = [
                (what, request)
                for request, text in walker.replies(viewer)
                for what, word in hidden.items()
                if word in text
            ]
            assert leaks == []
        assert {"open_run", "room", "bash", "submit"} <= walker.mcp_tools
        assert [run.status for run in runs_of(league, going)][-1] == "live"
