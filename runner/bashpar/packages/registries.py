"""The servers that an admin lets sandboxes download from."""

import re
from pathlib import Path

import httpx2
from pydantic import ConfigDict, Field, HttpUrl

from bashpar.files import Strict, read_toml

POLICY_FILE = "hosting.toml"
_PYTHON_RELEASE = re.compile(r"\d{8}/cpython-(?:[\w.+-]|%2B){1,200}")


class Registries(Strict):
    pip: HttpUrl | None = None
    npm: HttpUrl | None = None
    others: tuple[HttpUrl, ...] = Field((), max_length=100)
    """apt's servers, and those that any registry links or redirects to."""
    pythons: HttpUrl | None = None
    """The folder from which uv downloads Pythons. Nothing else on its server can be read."""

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

    def is_python(self, url: httpx2.URL) -> bool:
        folder = f"{str(self.pythons).rstrip('/')}/"
        release = str(url).removeprefix(folder)
        return bool(self.pythons and release != str(url) and _PYTHON_RELEASE.fullmatch(release))


PUBLIC = Registries(
    pip=HttpUrl("https://pypi.org/simple/"),
    npm=HttpUrl("https://registry.npmjs.org/"),
    pythons=HttpUrl("https://github.com/astral-sh/python-build-standalone/releases/download/"),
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
