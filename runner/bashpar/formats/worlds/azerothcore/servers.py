"""The real game servers that an admin has set up, in `servers.toml` in the data folder."""

import asyncio
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, SecretStr

from bashpar.errors import InvalidError
from bashpar.files import Strict, read_toml, require_known
from bashpar.formats.worlds.azerothcore.achievements import read_achievement_points
from bashpar.formats.worlds.azerothcore.soap import Console
from bashpar.formats.worlds.judge.reader import Reader
from bashpar.formats.worlds.judge.sampler import Judge

SERVERS_FILE = "servers.toml"
_MYSQL_PORT = 3306


class ConsoleSettings(Strict):
    url: str
    username: str
    password: SecretStr


class ServerSettings(Strict):
    host: str = Field(min_length=1)
    """Where the game ports are."""
    characters_url: SecretStr
    world_url: SecretStr
    achievements: str | None = None
    """Achievement.dbc or an export of it, relative to the data folder."""
    console: ConsoleSettings


class _ServersFile(Strict):
    servers: dict[str, ServerSettings]


class Server:
    """Making one reads the table of achievement points, so it blocks."""

    def __init__(self, settings: ServerSettings, home: Path) -> None:
        self.settings = settings
        points = None
        if settings.achievements:
            points = read_achievement_points(home / Path(settings.achievements).expanduser())
        self._urls = [
            url.get_secret_value() for url in (settings.characters_url, settings.world_url)
        ]
        self.reader = Reader(self._urls[0], self._urls[1], points)
        self.judge = Judge(self.reader.sample)
        console = settings.console
        self.console = Console(console.url, console.username, console.password.get_secret_value())

    def check_game_ports(self, ports: tuple[int, ...]) -> None:
        """Refuse a task that would hand an agent the judge's database, or the console."""
        private = {
            urlsplit(url).port or _MYSQL_PORT for url in (*self._urls, self.settings.console.url)
        }
        for port in private.intersection(ports):
            raise InvalidError(
                f"port {port} is the server's database or console, which no agent may reach; "
                "declare only its game ports"
            )


def check_servers(home: Path) -> None:
    """Raise for what is wrong with the file. It blocks, but connects to no server."""
    for settings in read_toml(home / SERVERS_FILE, _ServersFile).servers.values():
        Server(settings, home).reader.close()


class Servers:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._made: dict[ServerSettings, Server] = {}
        self._making = asyncio.Lock()

    async def get(self, name: str) -> Server:
        """Return the server as the file describes it now; live runs keep the one that they got."""
        async with self._making:
            return await asyncio.to_thread(self._load, name)

    def close(self) -> None:
        for server in self._made.values():
            server.reader.close()

    def _load(self, name: str) -> Server:
        path = self._home / SERVERS_FILE
        known = read_toml(path, _ServersFile).servers if path.exists() else {}
        fix = f"add [servers.{name}]"
        require_known(name, known, f"{path} has no server named", InvalidError, fix)
        if known[name] not in self._made:
            self._made[known[name]] = Server(known[name], self._home)
        return self._made[known[name]]
