"""Downloads from the listed servers. Of a sandbox's request, only the URL and `Accept` go out."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

import httpx2

from bashpar.errors import BashparError, ForbiddenError, TooLargeError
from bashpar.packages.registries import Registries
from bashpar.packages.replies import Reply

TIMEOUT_S = 120
MAX_REQUESTS = 20_000
MAX_REDIRECTS = 5
_KEPT_HEADERS = ("content-type", "content-length", "content-encoding", "location")


class RegistryError(BashparError):
    """A listed server failed. Package managers try again on this status."""

    status = 502
    code = "registry_failed"


class Upstream:
    def __init__(self, client: httpx2.AsyncClient, registries: Registries, limit_mb: float) -> None:
        self._client, self._registries, self._limit_mb = client, registries, limit_mb
        self._bytes = self._requests = 0

    @asynccontextmanager
    async def get(self, url: httpx2.URL, accept: str) -> AsyncIterator[Reply]:
        """A redirect is handed back, so that its target is asked for, and checked, like any URL."""
        if self._registries.is_python(url):
            sending = self._send_following(url, accept)
        elif server := self._registries.server_for(url):
            sending = self._send(server.copy_with(raw_path=url.raw_path), accept)
        else:
            raise ForbiddenError(f"{url.netloc.decode()} is not among the allowed registries")
        try:
            async with aclosing(await sending) as response:
                if response.status_code >= 500 or response.status_code in (408, 429):
                    raise RegistryError(f"{url.host} answered {response.status_code}")
                found = response.headers
                headers = {name: found[name] for name in _KEPT_HEADERS if name in found}
                yield Reply(response.status_code, headers, self._counted(response))
        except httpx2.RequestError as error:
            raise RegistryError(f"{url.host} failed: {type(error).__name__}") from None

    async def _send_following(self, url: httpx2.URL, accept: str) -> httpx2.Response:
        """A Python is kept on a server that holds everyone's uploads, so that can't be listed."""
        for _ in range(MAX_REDIRECTS):
            response = await self._send(url, accept)
            if not response.next_request or response.next_request.url.scheme != url.scheme:
                return response
            await response.aclose()
            url = response.next_request.url
        raise RegistryError(f"{url.host} redirects too often")

    async def _send(self, url: httpx2.URL, accept: str) -> httpx2.Response:
        self._requests += 1
        self._require_allowance()
        # Built apart from the client, a request carries no cookie from another entrant's reply.
        request = httpx2.Request(
            "GET",
            url,
            headers={"accept": accept, "accept-encoding": "identity", "user-agent": "bashpar"},
            extensions={"timeout": httpx2.Timeout(TIMEOUT_S).as_dict()},
        )
        return await self._client.send(request, stream=True)

    async def _counted(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        async for chunk in response.aiter_raw():
            self._bytes += len(chunk)
            self._require_allowance()
            yield chunk

    def _require_allowance(self) -> None:
        if self._bytes > self._limit_mb * 1e6:
            raise TooLargeError(f"the limit for downloads is {self._limit_mb:g} MB")
        if self._requests > MAX_REQUESTS:
            raise TooLargeError(f"the limit for downloads is {MAX_REQUESTS:,} requests")
