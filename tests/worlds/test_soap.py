import asyncio

import pytest

from bashpar.errors import InvalidError
from bashpar.formats.worlds.azerothcore.soap import Console, ConsoleAwayError, new_password
from tests.support.console import mock_console


@pytest.fixture
def server():
    with mock_console("Åsa", "Brom") as server:
        yield server


@pytest.fixture
def console(server):
    return Console(server.url, "admin", "pässword")


async def test_a_character_is_kept_out_and_let_in_again(server, console):
    await console.keep_out("Åsa", "provider outage")
    assert (server.online, server.bans) == ({"Brom"}, {"Åsa": ("315360000s", "provider outage")})
    await console.let_in("Åsa")
    assert server.bans == {}


async def test_a_ban_holds_however_soon_it_follows_another(server, console):
    await console.keep_out("Brom", "first")
    await asyncio.gather(console.keep_out("Brom", "second"), console.keep_out("Brom", "third"))
    assert server.bans["Brom"][1] == "third"
    another_managers = Console(server.url, "admin", "pässword")
    await another_managers.let_in("Brom")
    await another_managers.keep_out("Brom", "fourth")
    assert server.bans["Brom"][1] == "fourth"


async def test_a_server_that_is_shutting_down_is_away(server, console):
    server.shutdowns = 1
    with pytest.raises(ConsoleAwayError, match="shutting down"):
        await console.let_in("Åsa")


@pytest.mark.parametrize("name", ["", "Åsa Brom", "Åsa\n", "12", "<a/>", "|Hplayer|h", "A" * 13])
async def test_only_a_name_can_stand_for_a_character(server, console, name):
    for command in (console.let_in(name), console.keep_out(name, "why")):
        with pytest.raises(InvalidError, match="not a character's name"):
            await command
    assert server.commands == []


@pytest.mark.parametrize(
    ("reason", "stored"),
    [
        ("a\r\nserver shutdown 0", "a server shutdown 0"),
        ("</command><command>saveall & {0}", "</command><command>saveall & {0}"),
        ("|cffff0000red\0\ud800", "cffff0000red"),
        (" ", "no reason given"),
        ("x" * 999, "x" * 200),
    ],
    ids=["lines", "xml", "markup", "blank", "long"],
)
async def test_a_reason_stays_one_line_of_text(server, console, reason, stored):
    await console.keep_out("Brom", reason)
    assert server.commands == [f"ban character Brom 315360000s {stored}"]


async def test_an_account_is_found_and_gets_a_password(server, console):
    await console.set_password(await console.account_of("Åsa"), password := new_password())
    assert server.passwords == {"ÅSA": password}


async def test_an_account_that_could_give_commands_is_refused(server, console):
    server.gm_levels["BROM"] = 1
    with pytest.raises(InvalidError, match="GM level 1"):
        await console.account_of("Brom")


async def test_a_refused_command_gives_the_servers_words(console):
    with pytest.raises(InvalidError, match=r"refused `ban character Nobody .*Not found"):
        await console.keep_out("Nobody", "why")


@pytest.mark.parametrize(("user", "fix"), [("stranger", "password"), ("player", "GM level 3")])
async def test_a_refused_login_names_the_fix(server, user, fix):
    with pytest.raises(InvalidError, match=fix):
        await Console(server.url, user, "pässword").let_in("Åsa")


@pytest.mark.parametrize(
    ("reply", "error"), [((200, "<html>Hello</html>"), InvalidError), ((502, ""), ConsoleAwayError)]
)
async def test_a_reply_that_is_not_soap_is_no_success(server, console, reply, error):
    server.canned = reply
    with pytest.raises(error):
        await console.let_in("Åsa")


async def test_a_stopped_server_is_away():
    with mock_console() as server:
        console = Console(server.url, "admin", "pässword")
    with pytest.raises(ConsoleAwayError, match=r"SOAP\.Enabled"):
        await console.let_in("Åsa")


@pytest.mark.parametrize("url", ["", "game:7878", "http://", "http://game:port"])
def test_a_bad_url_shows_the_right_shape(url):
    with pytest.raises(InvalidError, match="http://HOST:7878/"):
        Console(url, "admin", "pässword")
