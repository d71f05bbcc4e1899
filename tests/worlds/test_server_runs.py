"""World runs on a stand-in for a real server: MariaDB, a mock console and an echoing game port."""

import re
import socketserver
import threading
from itertools import count, product
from string import ascii_lowercase

import pytest
import sqlalchemy as sql
import tomlkit

from bashpar.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from bashpar.formats.worlds.azerothcore import lock_outs
from bashpar.formats.worlds.azerothcore import world as server_venue
from bashpar.formats.worlds.judge import schema
from bashpar.formats.worlds.judge.reader import WorldDatabaseAwayError
from tests.support.backends import QUICKEST
from tests.support.console import mock_console
from tests.support.league import League, bashpar, eventually
from tests.support.racing import at_once
from tests.support.realm import Realm
from tests.support.worlds import freeze_tasks, samples_of


class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(line.upper())


@pytest.fixture(scope="module")
def game_port():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


class Stage:
    def __init__(self, league, realm, console, game_port):
        self.league, self.realm, self.console = league, realm, console
        self._names = (
            "".join(("Hero", *letters)) for letters in product(ascii_lowercase, repeat=2)
        )
        self._accounts = count(1)
        settings = {
            "host": "127.0.0.1",
            "characters_url": realm.characters_url,
            "world_url": realm.world_url,
            "console": {"url": console.url, "username": "admin", "password": "pässword"},
        }
        (league.home / "servers.toml").write_text(tomlkit.dumps({"servers": {"realm": settings}}))
        task = {"goal": "level:5", "sample_seconds": 1, "character": {"level": 1}}
        task["world"] = {"server": "realm", "ports": [game_port]}
        self.season = freeze_tasks(
            league,
            climb=task,
            sprint=task | {"time_limit_seconds": 1},
            hardcore=task | {"hardcore": True},
            leaky=task | {"world": {"server": "realm", "ports": [console.server_port]}},
            lost=task | {"world": {"server": "relm", "ports": [game_port]}},
        )

    def character(self, **columns):
        name = next(self._names)
        self.console.characters.add(name)
        own = {"online": 0, "account": next(self._accounts)}
        return name, self.realm.create(name=name, **own | columns)

    def assign(self, task, name, entrant, admin=None):
        request = {"season": self.season, "task": task, "name": name, "entrant": entrant.name}
        request["login"] = "Pick the realm GUEST."
        return (admin or self.league.admin).post("/v1/characters", request, dict)

    def start(self, task):
        entrant, (name, guid) = self.league.entrant(), self.character()
        self.assign(task, name, entrant)
        assert name in self.console.bans
        run = entrant.open_run(task, "ranked", season=self.season)
        run.entrant, run.name, run.guid = entrant, name, guid
        return run

    def server(self):
        return self.league.wait_for(self.league.service.worlds._servers.get("realm"))


@pytest.fixture(scope="module")
def stage(tmp_path_factory, mariadb_server, game_port):
    realm = Realm(mariadb_server.new_database(), mariadb_server.new_database())
    home = tmp_path_factory.mktemp("realm")
    with mock_console() as console, League.embedded(home, sandbox=QUICKEST) as league:
        yield Stage(league, realm, console, game_port)
    realm.engine.dispose()


def ended(run):
    return eventually(lambda: (view := run.view()).status != "live" and view)


def test_a_character_is_in_the_world_only_for_its_one_run(stage, game_port):
    run = stage.start("climb")
    assert run.name not in stage.console.bans
    assert run.name in run.room.brief
    assert "GUEST" in run.room.brief
    talk = "exec 3<>/dev/tcp/127.0.0.1/{} && echo hello >&3 && head -1 <&3"
    assert run.bash(talk.format(game_port)).output == "HELLO\n"
    assert "refused" in run.bash(talk.format(stage.console.server_port)).output
    with pytest.raises(ConflictError, match="being played"):
        stage.assign("climb", run.name, run.entrant)

    stage.realm.save(run.guid, level=5, xp=10)
    view = ended(run)
    assert (view.status, view.result["xp_earned"]) == ("cleared", 4810)
    assert run.name in stage.console.bans
    with pytest.raises(ConflictError, match="bashpar world assign climb"):
        run.entrant.open_run("climb", season=stage.season)
    assert run.id in bashpar("world", "characters", home=stage.league.home).stdout
    stage.league.admin.request("DELETE", f"/v1/characters/realm/{run.name}", None, type(None))
    assert run.name not in stage.console.bans


def password_in(run):
    return re.search(r"password is (\w+)\.", run.room.brief)[1]


def test_a_password_that_reached_the_ledger_stops_working_with_its_run(stage):
    run = stage.start("climb")
    account, password = run.name.upper(), password_in(run)
    assert f"account is {account}." in run.room.brief
    assert stage.console.passwords[account] == password
    run.bash(f"echo log in with {password}")
    run.give_up("done")
    ledger = b"".join(entry.payload for entry in stage.league.ledger(run))
    assert password.encode() in ledger
    assert stage.console.passwords[account].encode() not in ledger


def test_the_password_of_a_deleted_character_stops_working_too(stage):
    run = stage.start("climb")
    password = password_in(run)
    stage.console.characters.remove(run.name)
    stage.realm.execute(sql.delete(schema.characters).filter_by(guid=run.guid))
    assert ended(run).status == "wrecked"
    assert stage.console.passwords[run.name.upper()] != password


def test_a_lock_out_that_the_console_missed_is_made_after_a_restart(
    tmp_path, mariadb_server, game_port, monkeypatch
):
    monkeypatch.setattr(server_venue, "CONSOLE_RETRY_SECONDS", 0)
    monkeypatch.setattr(lock_outs, "RETRY_SECONDS", 0.05)
    realm = Realm(mariadb_server.new_database(), mariadb_server.new_database())
    with mock_console() as console:
        with League.embedded(tmp_path, sandbox=QUICKEST) as league:
            stage = Stage(league, realm, console, game_port)
            run = stage.start("climb")
            password = password_in(run)
            console.canned = 503, ""
            assert run.give_up("done").status == "gave_up"
            with pytest.raises(ConflictError, match="still works"):
                stage.assign("climb", run.name, run.entrant)
        assert (console.bans, console.passwords) == ({}, {run.name.upper(): password})

        with League.embedded(tmp_path, sandbox=QUICKEST) as league:
            roster = league.service.worlds.roster
            tried_at = roster.of_run(run.id).retry_at
            eventually(lambda: roster.of_run(run.id).retry_at != tried_at)
            console.canned = None
            eventually(lambda: roster.of_run(run.id).password is None)
            assert console.bans[run.name][1] == "The run is over"
            assert console.passwords[run.name.upper()] != password
    realm.engine.dispose()


def test_a_character_needs_a_players_account_of_its_own(stage):
    entrant, (name, _) = stage.league.entrant(), stage.character(account=1000)
    stage.console.gm_levels[name.upper()] = 3
    with pytest.raises(InvalidError, match="GM level 3"):
        stage.assign("climb", name, entrant)
    stage.character(account=1000)
    with pytest.raises(InvalidError, match="an account of its own"):
        stage.assign("climb", name, entrant)
    assert name not in stage.console.bans


def test_the_save_made_by_the_log_out_at_the_limit_counts(stage, monkeypatch):
    answer = stage.console.answer

    def save_on_ban(command):
        if "The run is over" in command:
            name = command.split()[2]
            stage.realm.execute(schema.characters.update().filter_by(name=name).values(level=5))
        return answer(command)

    monkeypatch.setattr(stage.console, "answer", save_on_ban)
    run = stage.start("sprint")
    view = ended(run)
    assert (view.status, view.result["met_seconds"]) == ("cleared", 1)
    assert stage.console.bans[run.name][1] == "The run is over"
    assert sum(f" {run.name} " in c and "is over" in c for c in stage.console.commands) == 1


def test_a_console_that_is_shutting_down_is_asked_again(stage):
    entrant, (name, _) = stage.league.entrant(), stage.character()
    stage.assign("climb", name, entrant)
    stage.console.shutdowns = 1
    run = entrant.open_run("climb", "ranked", season=stage.season)
    assert (run.view().status, name in stage.console.bans) == ("live", False)
    stage.console.shutdowns = 1
    assert run.give_up("done").status == "gave_up"
    assert name in stage.console.bans


def test_live_runs_share_a_read_and_outlast_an_absent_database(stage, monkeypatch):
    runs, judge = [stage.start("hardcore") for _ in range(3)], stage.server().judge
    read, batches = judge._read, []

    def away_once(subjects):
        batches.append(len(subjects))
        if len(batches) == 1:
            raise WorldDatabaseAwayError("restarting")
        return read(subjects)

    monkeypatch.setattr(judge, "_read", away_once)
    eventually(lambda: 3 in batches[1:])
    stage.realm.count_deaths(runs[0].guid, 1)
    stage.realm.execute(sql.delete(schema.characters).filter_by(guid=runs[1].guid))
    stage.realm.save(runs[2].guid, health=0)
    assert [ended(run).status for run in runs] == ["died", "wrecked", "died"]
    notices = [stage.league.service.run_queries.get(run.id).notice or "" for run in runs]
    assert sum("missed samples" in each for each in notices) == batches[0]


def test_an_outage_logs_the_character_out_before_the_clock_stops(stage):
    run = stage.start("climb")
    live = stage.league.service.runs.live[run.id].run

    async def outage():
        async with live.paused("the provider is down"):
            return stage.console.bans.get(run.name)

    assert stage.league.wait_for(outage())[1] == "The clock is paused"
    assert run.name not in stage.console.bans
    before = len(samples_of(stage.league, run))
    eventually(lambda: len(samples_of(stage.league, run)) > before)
    assert run.give_up("done").status == "gave_up"
    assert run.name in stage.console.bans


def test_a_console_that_stays_away_voids_the_run_without_naming_its_address(stage, monkeypatch):
    entrant, (name, _) = stage.league.entrant(), stage.character()
    stage.assign("climb", name, entrant)
    monkeypatch.setattr(server_venue, "CONSOLE_RETRY_SECONDS", 0)
    monkeypatch.setattr(stage.console, "canned", (503, ""))
    view = entrant.open_run("climb", "ranked", season=stage.season).view()
    assert (view.status, view.reason) == ("void", "the game server failed")


def test_a_character_that_changed_since_its_assignment_opens_no_run(stage):
    entrant, (name, guid) = stage.league.entrant(), stage.character()
    stage.assign("climb", name, entrant)
    stage.realm.save(guid, level=4)
    with pytest.raises(ConflictError, match="isn't ready"):
        entrant.open_run("climb", "ranked", season=stage.season)


@pytest.mark.parametrize(
    ("task", "columns", "error", "hint"),
    [
        ("climb", {"level": 3}, InvalidError, "starts with level 1, and the character has 3"),
        ("hardcore", {"health": 0}, InvalidError, "dead character"),
        ("leaky", {}, InvalidError, "database or console"),
        ("lost", {}, InvalidError, "did you mean 'realm'"),
        ("clim", {}, NotFoundError, "did you mean 'climb'"),
    ],
)
def test_a_wrong_assignment_is_explained_and_locks_nobody_out(stage, task, columns, error, hint):
    name, _ = stage.character(**columns)
    with pytest.raises(error, match=hint):
        stage.assign(task, name, stage.league.entrant())
    assert name not in stage.console.bans


def test_an_entrant_cannot_assign_a_character(stage):
    entrant, (name, _) = stage.league.entrant(), stage.character()
    with pytest.raises(ForbiddenError):
        stage.assign("climb", name, entrant, admin=entrant)


def test_of_opens_at_once_for_one_character_the_others_are_refused_and_none_is_void(stage):
    entrant, (name, _) = stage.league.entrant(), stage.character()
    stage.assign("climb", name, entrant)
    runs, refusals = at_once(4, lambda: entrant.open_run("climb", season=stage.season))
    assert [run.status for run in runs] == ["live"]
    assert all("needs a character of its own" in each for each in refusals)
    runs[0].give_up("over")
    entrant.delete_run(runs[0].id)
    stage.league.admin.request("DELETE", f"/v1/characters/realm/{name}", None, type(None))
