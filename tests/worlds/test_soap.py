import pytest

from bashpar.errors import InvalidError
from bashpar.worlds.soap import Console, ConsoleAwayError
from tests.support.console import mock_console


@pytest.fixture
def server():
    with mock_console("Åsa", "Brom") as server:
        yield server


@pytest.fixture
def console(server):
    return Console(server.url, "admin", "pässword")


async def test_a_kick_says_whether_the_character_was_online(server, console):
    assert [await console.kick("Åsa"), await console.kick("Åsa")] == [True, False]
    assert server.online == {"Brom"}


async def test_a_character_is_kept_out_and_let_in_again(server, console):
    await console.keep_out("Åsa", 21_600, "provider outage")
    assert (server.online, server.bans) == ({"Brom"}, {"Åsa": ("21600s", "provider outage")})
    await console.let_in("Åsa")
    await console.save_all()
    assert (server.bans, server.commands[-1]) == ({}, "saveall")


@pytest.mark.parametrize("seconds", [-5, 0, 0.2])
async def test_no_duration_becomes_a_ban_for_ever(server, console, seconds):
    await console.keep_out("Brom", seconds, "why")
    assert server.bans["Brom"] == ("1s", "why")


@pytest.mark.parametrize("name", ["", "Åsa Brom", "Åsa\n", "12", "<a/>", "|Hplayer|h", "A" * 13])
async def test_only_a_name_can_stand_for_a_character(server, console, name):
    for command in (console.kick(name), console.let_in(name), console.keep_out(name, 1, "why")):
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
    await console.keep_out("Brom", 60, reason)
    assert server.commands == [f"ban character Brom 60s {stored}"]


async def test_a_refused_command_gives_the_servers_words(console):
    with pytest.raises(InvalidError, match=r"refused `ban character Nobody .*Not found"):
        await console.keep_out("Nobody", 60, "why")


@pytest.mark.parametrize(("user", "fix"), [("stranger", "password"), ("player", "GM level 3")])
async def test_a_refused_login_is_never_taken_for_an_offline_character(server, user, fix):
    with pytest.raises(InvalidError, match=fix):
        await Console(server.url, user, "pässword").kick("Åsa")


@pytest.mark.parametrize(
    ("reply", "error"), [((200, "<html>Hello</html>"), InvalidError), ((502, ""), ConsoleAwayError)]
)
async def test_a_reply_that_is_not_soap_is_no_success(server, console, reply, error):
    server.canned = reply
    with pytest.raises(error):
        await console.kick("Åsa")


async def test_a_stopped_server_is_away():
    with mock_console() as server:
        console = Console(server.url, "admin", "pässword")
    with pytest.raises(ConsoleAwayError, match=r"SOAP\.Enabled"):
        await console.save_all()


@pytest.mark.parametrize("url", ["", "game:7878", "http://", "http://game:port"])
def test_a_bad_url_shows_the_right_shape(url):
    with pytest.raises(InvalidError, match="http://HOST:7878/"):
        Console(url, "admin", "pässword")
