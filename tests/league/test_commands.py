"""The league's commands, run in this process against a server that they know only by address."""

import csv
import io
import json
import sys
import tomllib

import pytest

from bashpar.cli.main import main
from bashpar.cli.previews import changed
from bashpar.cli.ranked import warn_of_baseline, worth_repeating
from bashpar.client import Client
from bashpar.client.login import Login, save_login
from bashpar.rules.previews import Move, Place, Preview
from tests.support.backends import QUICKEST
from tests.support.harbor import EXAMPLES
from tests.support.league import League, bashpar, eventually, solve_course, tiny_course
from tests.support.records import alter_run, new_season, record_official, record_run

HOSTILE = "[red]x[/] \x1b]0;title\x07"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with League.embedded(tmp_path_factory.mktemp("commands"), sandbox=QUICKEST) as league:
        league.remote_admin = league.entrant("root", role="admin")
        yield league


@pytest.fixture
def command(server, tmp_path, monkeypatch, capsys):
    """Return a function that runs a command with a client's token, and returns its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BASHPAR_HOME", str(tmp_path))
    monkeypatch.setenv("BASHPAR_URL", server.url)

    def run(*args, by=server.remote_admin, fails=False):
        monkeypatch.setenv("BASHPAR_TOKEN", by.token if by else "")
        monkeypatch.setattr(sys, "argv", ["bashpar", *args])
        with pytest.raises(SystemExit) as stopped:
            main()
        output = capsys.readouterr().out
        assert bool(stopped.value.code) == fails, stopped.value.code
        return stopped.value.code if fails else output

    return run


def test_an_entrant_joins_rotates_is_revoked_and_comes_back(command, tmp_path):
    code = json.loads(command("invite", "Ada L.", "--json"))["code"]
    first = json.loads(command("join", code, "--json", by=None))["token"]
    command("admin", "set", "Ada L.", "--tier", "member")
    assert first not in command("token", "rotate", by=None)
    assert "Ada L.: entrant, member tier" in command("token", "show", by=None)
    assert "admin's token" in command("token", "revoke", "root", by=None, fails=True)

    command("token", "revoke", "Ada L.")
    assert "revoked" in command("token", "show", by=None, fails=True)
    command("join", command("admin", "readmit", "Ada L.").split()[-1], by=None)
    assert (tmp_path / "earlier-login.json").exists()
    assert "yes" in next(line for line in command("admin", "entrants").split("\n") if "Ada" in line)
    command("token", "revoke", "Ada L.", by=None)
    actions = [each["action"] for each in json.loads(command("admin", "log", "--json"))]
    assert actions[:4] == ["readmit", "revoke token", "change entrant", "invite"]
    assert "revoke token" in command("admin", "log")


def test_boards_and_seasons_need_no_token(server, command):
    season = new_season(server)
    assert "has no rows" in command("board", by=None)
    record_official(server, season, "ada", 30, status="gave_up", abandoned=True)
    record_official(server, season, "ada", 2, usage={"input": 9, "cost_usd": 0.004}, outage=True)
    record_run(server, season, "ada", -1)
    record_run(server, season, "=bo", 0)

    ada, bo = (" ".join(line.split()) for line in command("board", by=None).splitlines()[3:5])
    notes = "31 provisional, baseline DNF, baseline abandoned, ⚠ outage"
    assert ada == f"1 ada 28 +2 +30 3 60 $0.004 {notes}"
    assert bo == "=bo E 1 60 provisional"
    rows = csv.DictReader(io.StringIO(command("board", "absolute", "--csv", by=None)))
    assert [(row["entrant"], row["value"]) for row in rows] == [("ada", "2"), ("'=bo", "0")]
    assert json.loads(command("board", "tokens", "--json", by=None))["rows"][0]["value"] == 9
    assert "sealed is a holdout" in command("season", "show", by=None)


def test_a_season_may_lead_with_another_board(server, command):
    new_season(server, rules={"lead_board": "absolute"})
    assert json.loads(command("board", "--json", by=None))["board"] == "absolute"


def test_a_run_is_listed_shown_and_saved(server, command, tmp_path):
    season, ada = new_season(server), server.entrant()
    run = solve_course(ada.open_run("one", season=season))
    eventually(lambda: run.view().publication == "published")
    assert run.id in command("runs", "list", by=ada)
    assert run.id not in command("runs", "list", by=None)
    assert "one-shot" in command("runs", "show", run.id, by=ada)
    assert command("runs", "ledger", run.id, by=ada).encode() == b"".join(run.ledger())
    assert "opens to everyone on" in command("runs", "ledger", run.id, by=None, fails=True)
    command("runs", "bundle", run.id, by=ada)
    assert (tmp_path / f"{run.id}.zip").read_bytes().startswith(b"PK")


def test_an_admin_finds_a_held_run_and_voids_it_with_a_public_reason(server, command):
    season, ada = new_season(server), server.entrant()
    run = ada.open_run("one", "ranked", season=season)
    assert run.id in command("admin", "live")
    run.give_up(HOSTILE)
    eventually(lambda: run.view().publication == "published")
    alter_run(server.service, run.id, publication="held", notice=HOSTILE)
    assert run.id in command("admin", "held")
    assert command("runs", "show", run.id).count(r"[red]x[/] \x1b]0;title\x07") == 2

    command("admin", "settle", run.id, "void", "--reason", f"our disk was full {HOSTILE}")
    eventually(lambda: run.view().publication == "published")
    listed = command("runs", "list", "--void", by=None)
    shown = command("runs", "show", run.id, by=None)
    assert run.id in listed
    assert "Ruled void by root" in shown
    assert "our disk was full" in shown
    assert "\x1b" not in listed + shown


def test_a_closed_season_is_exported_and_retargeted(server, command, tmp_path):
    season = new_season(server, courses={"main": tiny_course("riddle", target_to_par=0)})
    assert "closed" in command("season", "close", season)
    command("season", "export", season, "--no-images")
    assert (tmp_path / f"{season}-export.zip").read_bytes().startswith(b"PK")

    assert "and had 0" in command("season", "retarget", season, "--name", "next")
    assert tomllib.loads((tmp_path / "next.toml").read_text())["retargeted"]["season"] == season
    assert "exists already" in command("season", "retarget", season, "-o", "next.toml", fails=True)
    assert season in command("season", "freeze", "next.toml", "--seeds", "1")


def test_a_retarget_shows_each_dial(server, command):
    courses = {"main": tiny_course("riddle", target_to_par=0)}
    season = new_season(server, courses=courses, rules={"repeat_window_hours": 0})
    for entrant in "abcde":
        record_official(server, season, entrant, -3)
    command("season", "close", season)
    assert "riddle digits 16 to 40 20 25 +0.00" in " ".join(
        command("season", "retarget", season).split()
    )


def test_the_warning_comes_only_before_a_baseline(server, capsys):
    season, ada = new_season(server), server.entrant()
    warn_of_baseline(ada, "main", season, yes=False)
    assert "can become your baseline on main" in capsys.readouterr().err
    record_official(server, season, ada.name)
    warn_of_baseline(ada, "main", season, yes=False)
    assert capsys.readouterr().err == ""


def test_only_a_ranked_pass_is_worth_repeating(server):
    season, ada = new_season(server), server.entrant()
    assert not worth_repeating(ada.open_run("one", "ranked", season=season).give_up("stuck"))
    assert not worth_repeating(solve_course(ada.open_run("one", season=season)).view())
    assert worth_repeating(solve_course(ada.open_run("one", "ranked", season=season)).view())


def test_an_admin_who_looked_around_before_joining_still_reaches_the_server(
    server, tmp_path, monkeypatch
):
    looked = bashpar("runs", "show", "abc", home=tmp_path, check=False, sandbox=QUICKEST)
    assert "16 hex digits" in looked.stderr
    assert "bashpar join CODE --url URL" in looked.stderr

    monkeypatch.setenv("BASHPAR_HOME", str(tmp_path))
    save_login(Login(server.url, server.remote_admin.token))
    bashpar("invite", "from-afar", home=tmp_path)
    assert "from-afar" in [each["name"] for each in server.admin.get("/v1/entrants", list)]


def test_the_operator_stays_an_admin_after_joining_as_an_entrant(server, command, monkeypatch):
    monkeypatch.setenv("BASHPAR_HOME", str(server.home))
    monkeypatch.delenv("BASHPAR_URL")
    save_login(Login(server.url, server.entrant().token))
    assert ": entrant" in command("token", "show", by=None)
    assert "root" in command("admin", "entrants", by=None)


def test_mistakes_name_their_cause(server, command):
    season = new_season(server)
    assert f"did you mean {season!r}?" in command("season", "show", f"{season}x", fails=True)
    assert command("score", "nothing", fails=True) == "bashpar: nothing: No such file or directory"
    assert "one of --csv and --json" in command("board", "--csv", "--json", fails=True)
    assert "..." not in command("season", "--help").partition("Commands:")[2]


def test_amending_a_room_that_is_not_shipped_asks_for_its_pack(command):
    assert "with --pack" in command("season", "amend", "spender", "--reason", "x", fails=True)


def test_a_preview_writes_par_as_the_boards_do():
    level, mean = Place(3, "official", 0, 0), Place(1, "official", -1.5, 2)
    (table,) = changed(Preview([Move("main", "holdout", "Ada", level, mean)], []))
    assert table.rows[0][3:] == (
        "#3 with E from a baseline of E",
        "#1 with -1.5 from a baseline of +2",
    )


@pytest.mark.parametrize("public", ["https://league.example", "https://localhost"])
def test_links_name_the_public_address_of_the_local_server_only(
    server, command, monkeypatch, public
):
    local = {"home": server.home, "public_url": f"{public}/", "url": "", "token": ""}
    invited = bashpar("invite", f"Far {len(public)}", **local)
    assert invited.stdout.endswith(f" --url {public}\n")
    assert f"{public}/join/" in invited.stderr
    assert bashpar("view", "--no-browser", **local).stdout.startswith(f"{public}/sign-in/")
    monkeypatch.setenv("BASHPAR_PUBLIC_URL", public)
    assert command("view", "--no-browser").startswith(f"{server.url}/sign-in/")


def test_room_list_shows_only_the_tasks_that_are_named(command):
    listing = "room", "list", "--pack", str(EXAMPLES), "--json"
    (listed,) = json.loads(command(*listing, "status-page"))
    assert listed["name"] == "status-page"
    assert "did you mean 'status-page'" in command(*listing, "status", fails=True)


def test_commands_read_what_a_server_of_the_first_release_answers(
    server, command, monkeypatch, capsys
):
    name, entrant, get = new_season(server), server.entrant(), Client.get

    def without_later_keys(client, path, shape):
        answer = get(client, path, shape)
        if path.startswith("/v1/me"):
            del answer["ranked_runs_left_on"]
        elif path == f"/v1/seasons/{name}":
            del answer["manifest"]["courses"]["main"]["format"]
        return answer

    monkeypatch.setattr(Client, "get", without_later_keys)
    left = entrant.get("/v1/me", dict)["ranked_runs_left"]
    warn_of_baseline(entrant, "main", name, yes=True)
    assert f"one of {left} ranked runs" in capsys.readouterr().err
    assert f"left in {name}: {left}" in command("token", "show", by=entrant)
    assert "referee" in command("season", "show", name)
