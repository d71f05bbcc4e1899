"""The servers that an admin lets sandboxes download from."""

from pathlib import Path

import httpx2
from pydantic import ConfigDict, Field, HttpUrl

from bashpar.files import Strict, read_toml

POLICY_FILE = "hosting.toml"


class Registries(Strict):
    pip: HttpUrl | None = None
    npm: HttpUrl | None = None
    others: tuple[HttpUrl, ...] = Field((), max_length=100)
    """apt's servers, and those that any registry links or redirects to."""

    @property
    def servers(self) -> list[httpx2.URL]:
        return [httpx2.URL(str(url)) for url in (self.pip, self.npm, *self.others) if url]

    def server_for(self, url: httpx2.URL) -> httpx2.URL | None:
        """Return the listed server, with any password. One listed as http may be asked by https."""
        for server in self.servers:
            same = (server.raw_host, server.port) == (url.raw_host, url.port)
            if same and url.scheme in (server.scheme, "https"):
                return server.copy_with(scheme=url.scheme)
        return None


PUBLIC = Registries(
    pip=HttpUrl("https://pypi.org/simple/"),
    npm=HttpUrl("https://registry.npmjs.org/"),
    others=tuple(
        HttpUrl(url)
        for url in (
            "https://files.pythonhosted.org/",
            "http://deb.debian.org/",
            "http://security.debian.org/",
            "http://archive.ubuntu.com/",
            "http://security.ubuntu.com/",
            "http://ports.ubuntu.com/",
            "http://dl-cdn.alpinelinux.org/",
        )
    ),
)


class _Policy(Strict):
    model_config = ConfigDict(extra="ignore")
    registries: Registries = PUBLIC


def read_registries(home: Path) -> Registries:
    path = home / POLICY_FILE
    return read_toml(path, _Policy).registries if path.exists() else PUBLIC


def without_password(url: HttpUrl | None) -> str | None:
    return str(httpx2.URL(str(url)).copy_with(userinfo=b"")) if url else None
