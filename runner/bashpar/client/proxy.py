"""The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY name. It is slow to import."""

import base64
import contextlib
import http.client
import ipaddress
import socket
import urllib.request
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit

from bashpar.errors import InvalidError


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    headers: dict[str, str]

    def tunnel(self, host: str, port: int, timeout_s: float) -> socket.socket:
        """Return a socket that the proxy has joined to this address."""
        connection = http.client.HTTPConnection(self.host, self.port, timeout_s)
        connection.set_tunnel(host, port, self.headers)
        try:
            connection.connect()
        except http.client.HTTPException:
            connection.close()
            raise ConnectionError("what the proxy sent is not HTTP") from None
        tunnel: socket.socket = connection.sock
        return tunnel


def proxy_for(server: SplitResult) -> Proxy | None:
    proxies = urllib.request.getproxies_environment()
    named = proxies.get(server.scheme)
    if not named or _is_exempt(server, proxies.get("no", "")):
        return None
    with contextlib.suppress(ValueError):
        url = urlsplit(named if "://" in named else f"http://{named}")
        if url.scheme == "http" and url.hostname:
            return Proxy(url.hostname, url.port or 80, _credentials(url))
    # The value isn't quoted, since it may hold a password.
    raise InvalidError(
        f"{server.scheme.upper()}_PROXY must be http://HOST:PORT; "
        f"to go without it, add {server.hostname} to NO_PROXY"
    )


def _is_exempt(server: SplitResult, no_proxy: str) -> bool:
    """Loopback always is: the proxy's own is another machine, which would be sent the token."""
    networks = ["127.0.0.0/8", "::1", *no_proxy.split(",")]
    for network in networks:
        with contextlib.suppress(ValueError):
            address = ipaddress.ip_address(server.hostname or "")
            if address in ipaddress.ip_network(network.strip(), strict=False):
                return True
    listed = urllib.request.proxy_bypass_environment(server.netloc, {"no": no_proxy})  # type: ignore[attr-defined]
    return server.hostname == "localhost" or bool(listed)


def _credentials(url: SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    pair = f"{unquote(url.username)}:{unquote(url.password or '')}"
    return {"Proxy-Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
