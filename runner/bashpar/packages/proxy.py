"""A sandbox's only way to packages: live, recording or replaying."""

import asyncio
import functools
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Self

import httpx2

from bashpar.errors import BashparError, TooLargeError, UnavailableError
from bashpar.fair_share import FairShare
from bashpar.packages import clients, connection, recording
from bashpar.packages.certificates import Authority
from bashpar.packages.recording import Fetched, Recorded, Recording, Replayed
from bashpar.packages.registries import Registries, without_password
from bashpar.packages.replies import Reply, Source
from bashpar.packages.upstream import RegistryError, Upstream
from bashpar.packages.uv_installer import WithUvInstaller
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.sandbox.streams import Acceptor
from bashpar.store.blobs import Blobs

DOWNLOAD_MB = 1000
_DOWNLOADS_AT_ONCE, _FOR_EACH_ENTRANT = 128, 8
_REMEMBERED_URLS = 100


class Packages:
    """Makes proxies, which share their connections and each entrant's turns."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self.turns = FairShare(_DOWNLOADS_AT_ONCE, each=_FOR_EACH_ENTRANT)

    @functools.cached_property
    def authority(self) -> Authority:
        return Authority()

    @functools.cached_property
    def _client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(limits=httpx2.Limits(max_keepalive_connections=20))

    def live(self, registries: Registries, limit_mb: float = DOWNLOAD_MB) -> "Proxy":
        """Download, and keep nothing. A URL can carry text out, so never offer it to a holdout."""
        source = Upstream(self._client, registries, limit_mb)
        return Proxy(self, source, _blank(registries), _hosts(registries))

    def record(
        self, registries: Registries, limit_mb: float = DOWNLOAD_MB, files: Fetched | None = None
    ) -> "Recorder":
        """Recorders that are given the same `files` fetch each package's file only once."""
        blank, upstream = _blank(registries), Upstream(self._client, registries, limit_mb)
        source = Recorded(upstream, blank, self._blobs, {} if files is None else files)
        return Recorder(self, source, blank, _hosts(registries))

    async def replay(self, pin: str | None) -> "Proxy":
        """Serve what was recorded, and reach no server. Without a pin, serve nothing."""
        found = await asyncio.to_thread(recording.load, self._blobs, pin) if pin else Recording()
        hosts = {httpx2.URL(url).host for url in (found.pip, found.npm, *found.replies) if url}
        return Proxy(self, Replayed(found, self._blobs), found, hosts)

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()


class Proxy:
    """It may be offered to several sandboxes. Leaving its `with` block ends their downloads."""

    def __init__(
        self, packages: Packages, source: Source, names: Recording, hosts: Collection[str]
    ) -> None:
        self._packages, self._origin = packages, source
        self._source = WithUvInstaller(source, names.pip) if names.pip else source
        self.variables = clients.variables(names.pip, names.npm, hosts)
        self.refused: list[str] = []
        """The first URLs that weren't listed or weren't recorded."""
        self._failures: dict[str, BashparError] = {}
        self._too_large: TooLargeError | None = None
        self._acceptor = Acceptor(functools.partial(connection.serve, self, packages.authority))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._acceptor.hang_up()

    async def offer(self, sandbox: Sandbox) -> dict[str, str]:
        """Return the variables that the sandbox's commands need. May raise RefusedError."""
        pem, replaying = self._packages.authority.pem, isinstance(self._origin, Replayed)
        for path, content in clients.files(pem, replaying=replaying).items():
            if (written := await sandbox.write_file(path, content)).exit_code != 0:
                raise RefusedError(written.text.strip())
        await sandbox.listen(clients.PORT, self._acceptor)
        return self.variables

    def require_whole(self) -> None:
        """Raise if downloads were cut short at their limit, whatever the sandbox made of them."""
        if self._too_large:
            raise self._too_large

    def check(self) -> None:
        """Also raise if a download failed, and no retry made up for it."""
        self.require_whole()
        for url, error in self._failures.items():
            raise UnavailableError(f"{url} could not be downloaded: {error}")

    @asynccontextmanager
    async def get(self, url: httpx2.URL, accept: str) -> AsyncIterator[Reply]:
        shown = str(url)[:200]
        try:
            async with self._packages.turns.turn(), self._source.get(url, accept) as reply:
                yield reply
        except TooLargeError as error:
            self._too_large = error
            raise
        except (RegistryError, UnavailableError) as error:
            if len(self._failures) < _REMEMBERED_URLS:
                self._failures[shown] = error
            raise
        except BashparError:
            if len(self.refused) < _REMEMBERED_URLS and shown not in self.refused:
                self.refused.append(shown)
            raise
        self._failures.pop(shown, None)


class Recorder(Proxy):
    _origin: Recorded

    async def save(self) -> str:
        """Return the pin of all that has been downloaded so far."""
        return await self._origin.save()


def _blank(registries: Registries) -> Recording:
    return Recording(without_password(registries.pip), without_password(registries.npm))


def _hosts(registries: Registries) -> set[str]:
    return {server.host for server in registries.servers}
