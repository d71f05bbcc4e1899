"""The commands of a newcomer's first minutes, and what the docs tell them to type."""

import json
import re
from pathlib import Path

import pytest

from bashpar.cli.typed import tool_args, whole_command
from bashpar.client.login import Login, find_login, save_login
from bashpar.errors import InvalidError
from bashpar.formats.courses.format import SOURCES
from bashpar.formats.registry import FORMATS
from bashpar.seasons.pinning import read_draft
from bashpar.wire import Tool
from tests.support.league import bashpar

DOCS = Path(__file__).parents[2] / "docs"
TOOL = Tool("t", "", {"properties": {"text": {"type": "string"}, "count": {"type": "integer"}}})


def test_from_an_invite_to_a_cleared_room(quick_league, tmp_path):
    invite = bashpar("invite", "newcomer", "--json", home=quick_league.home)
    bashpar("join", json.loads(invite.stdout)["code"], home=tmp_path, url=quick_league.url)
    play = "play", "one", "--season", "tiny", "--seed", "1"
    looked = bashpar(*play, home=tmp_path, stdin="rev clue.txt\nprintf '\\033[2J'\n")
    assert "\x1b" not in looked.stdout
    run, word = re.findall(r"\b[0-9a-f]{16,20}\b", looked.stdout)[:2]

    typed = f":nonsense\r\n:submit word=wrong\r\n:submit word={word}\r\n"
    played = bashpar("play", "--resume", run, home=tmp_path, stdin=typed)
    assert "there is no :nonsense" in played.stderr
    assert re.search(r"riddle +3 +2 +xo +-1 +two tries", played.stdout)


def test_a_saved_token_goes_only_to_its_own_server(tmp_path, monkeypatch):
    monkeypatch.setenv("BASHPAR_HOME", str(tmp_path))
    save_login(Login("http://127.0.0.1:1", "bp_secret"))
    assert find_login().token == "bp_secret"
    assert find_login("http://127.0.0.1:2").token is None
    assert (tmp_path / "login.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "typed", ["text='007 a' count=3", '{"text": "007 a", "count": 3}', 'count=3  "text=007 a"']
)
def test_arguments_as_people_type_them(typed):
    assert tool_args(TOOL, typed) == {"text": "007 a", "count": 3}


@pytest.mark.parametrize("typed", ["text", "count=many", "text='open", "{nope"])
def test_a_typing_mistake_shows_the_usage(typed):
    with pytest.raises(InvalidError, match="text=<string> count=<integer>"):
        tool_args(TOOL, typed)


def test_a_command_goes_on_through_backslashes_and_here_documents():
    rest = iter([">f <<'END'", "echo $((1 << 2)) \\", "END", "not this"])
    assert whole_command("cat \\", rest.__next__).endswith("\nEND")
    assert whole_command("cat <<<word", rest.__next__) == "cat <<<word"


def test_the_season_file_in_the_docs_is_valid(tmp_path):
    (text,) = re.findall(r"```toml\n(.*?)```", (DOCS / "seasons.md").read_text(), re.DOTALL)
    (tmp_path / "spring.toml").write_text(text)
    draft = read_draft(tmp_path / "spring.toml", FORMATS)
    dials = draft.file().courses["main"].dials["reconcile"]
    assert (
        SOURCES.validate_json(draft.sources["main"])[1].manifest.settle(dials, origin="")["errors"]
        == 4
    )
