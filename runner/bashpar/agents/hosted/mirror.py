"""A build's only way out: read-only copies of the admin's registries, on its own loopback.

The build never names a server. It connects to a port, each port stands for one server that the
admin listed, and the manager makes a GET there, following no redirect.
"""

import functools
from collections.abc import AsyncIterator
from contextlib import aclosing

import httpx2
from pydantic import HttpUrl
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from bashpar.agents.hosted.policy import Policy
from bashpar.agents.hosted.serving import RelayedServer
from bashpar.errors import ForbiddenError, TooLargeError, UnavailableError
from bashpar.sandbox.sandbox import Sandbox
from bashpar.serving.protocol import asks_for_a_proxy

FIRST_PORT = 7100
_INDEX_TYPES = ("text/html", "application/vnd.pypi.simple")
_LINK_BYTES = 1 << 20
_TIMEOUT_S = 120


class Mirror:
    def __init__(self, policy: Policy, client: httpx2.AsyncClient) -> None:
        self._registries, self._client = policy.registries, client
        self._limit_mb, self._downloaded = policy.download_mb, 0
        listed = [self._registries.pip, self._registries.npm, *self._registries.others]
        self._servers: dict[str, httpx2.URL] = {}
        for url in (httpx2.URL(str(each)) for each in listed if each):
            self._servers.setdefault(_origin(url), url)
        self._ports = {origin: FIRST_PORT + n for n, origin in enumerate(self._servers)}

    async def offer(self, sandbox: Sandbox) -> dict[str, str]:
        """Return the variables that point pip and npm at the mirror."""
        for origin, port in self._ports.items():
            app = functools.partial(self._serve, self._servers[origin])
            await sandbox.listen(port, RelayedServer(app).accept)
        named = {"PIP_INDEX_URL": self._registries.pip, "npm_config_registry": self._registries.npm}
        return {name: self._local(url) for name, url in named.items() if url} | {
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_NO_CACHE_DIR": "1",
            "PIP_DEFAULT_TIMEOUT": str(_TIMEOUT_S),
            "npm_config_replace_registry_host": "always",
            "npm_config_audit": "false",
            "npm_config_fund": "false",
            "npm_config_update_notifier": "false",
        }

    def _local(self, url: HttpUrl) -> str:
        parsed = httpx2.URL(str(url))
        return f"http://127.0.0.1:{self._ports[_origin(parsed)]}{parsed.path}"

    def _relink(self, text: bytes) -> bytes:
        for origin, port in self._ports.items():
            text = text.replace(f"{origin}/".encode(), b"http://127.0.0.1:%d/" % port)
        return text

    async def _serve(self, server: httpx2.URL, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET" or asks_for_a_proxy(scope):
            raise ForbiddenError("a build may only download, from the registries that are allowed")
        self.check()
        accept = Request(scope).headers.get("accept", "*/*").encode("latin-1")
        try:
            target = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]]))
            url = server.copy_with(raw_path=target)
            request = self._client.build_request(
                "GET", url, headers={b"accept": accept}, timeout=_TIMEOUT_S
            )
            response = await self._client.send(request, stream=True)
        except (httpx2.RequestError, httpx2.InvalidURL) as error:
            raise UnavailableError(f"{server.host} failed: {type(error).__name__}") from None
        async with aclosing(response):
            headers = {"content-type": response.headers.get("content-type", "text/plain")}
            if location := response.headers.get("location"):
                headers["location"] = self._relink(location.encode()).decode()
            is_index = headers["content-type"].startswith(_INDEX_TYPES)
            body = self._index(response) if is_index else self._chunks(response)
            await StreamingResponse(body, response.status_code, headers)(scope, receive, send)

    @property
    def _spent(self) -> bool:
        return self._downloaded > self._limit_mb * 1e6

    async def _chunks(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        async for chunk in response.aiter_bytes():
            self._downloaded += len(chunk)
            if self._spent:
                return
            yield chunk

    async def _index(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        """Links are rewritten up to the last quote of what has come, where none can be cut."""
        rest = b""
        async for chunk in self._chunks(response):
            whole, quote, rest = (rest + chunk).rpartition(b'"')
            if len(rest) > _LINK_BYTES:
                whole, quote, rest = whole + quote + rest, b"", b""
            yield self._relink(whole) + quote
        yield self._relink(rest)

    def check(self) -> None:
        """Fail a build whose downloads were cut short, whatever it made of them."""
        if self._spent:
            raise TooLargeError(f"the limit for a build's downloads is {self._limit_mb:g} MB")


def _origin(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
