"""Requests to one server: a pool of kept-alive connections, and waiting when told to."""

import os
import time
from collections.abc import Callable, Iterator
from typing import TypeVar
from urllib.parse import urlsplit

from bashpar.client.connection import Connection
from bashpar.errors import CHECK_ADDRESS, BashparError, InvalidError, UnavailableError, error_for

T = TypeVar("T")

_RECONNECT_S = 0.25


class Transport:
    """A refusal is raised as the error that it was on the server.

    A full or restarting server is waited for. A request whose fate is unknown is sent again only
    if that is safe: it reads, or carries an idempotency key.
    """

    def __init__(self, url: str, token: str | None, patience_s: float) -> None:
        self._url, self._patience_s = url, patience_s
        try:
            self._server = urlsplit(url)
            known = self._server.scheme in ("http", "https") and self._server.port != 0
        except ValueError:
            known = False
        if not known or not self._server.hostname:
            raise InvalidError(f"{url!r} is not a server's address; try http://HOST:PORT")
        self._headers = f"Authorization: Bearer {_plain('the token', token)}\r\n" if token else ""
        self._proxy = None
        if any(name.lower() == f"{self._server.scheme}_proxy" for name in os.environ):
            from bashpar.client.proxy import proxy_for

            self._proxy = proxy_for(self._server)
        if self._proxy:
            self._url += f" (through the proxy {self._proxy.host}:{self._proxy.port})"
        self._idle: list[Connection] = []
        self._has_answered = False

    def fetch(self, method: str, path: str, body: bytes, key: str | None) -> bytes:
        return self._send(method, path, body, key, self._whole)

    def fetch_file(self, path: str, key: str) -> tuple[dict[bytes, bytes], bytes]:
        """Return the reply's headers, and its body."""
        return self._send("GET", path, b"", key, lambda each: (each.headers, self._whole(each)))

    def stream(self, method: str, path: str, body: bytes) -> Iterator[bytes]:
        connection = self._send(method, path, body, None, lambda connection: connection)
        try:
            yield from connection.body()
        except OSError as failure:
            raise UnavailableError(f"{self._url} stopped answering: {failure}") from None
        finally:
            self._put_back(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _send(
        self,
        method: str,
        path: str,
        body: bytes,
        key: str | None,
        read: Callable[[Connection], T],
    ) -> T:
        repeatable = method == "GET" or key is not None
        headers = "" if key is None else f"Idempotency-Key: {_plain('the key', key)}\r\n"
        _plain("the path", path)
        deadline = None
        while True:
            connection, wait_s = None, _RECONNECT_S
            try:
                connection = self._take()
                connection.ask(method, path, headers, body)
                self._has_answered = True
                status, told = connection.status, connection.headers.get(b"retry-after", b"")
                if status < 300:
                    return read(connection)
                error: BashparError = error_for(status, self._whole(connection))
                waits = status == 429 or (status in (502, 503, 504) and repeatable)
                wait_s = int(told) if told.isdigit() else wait_s
            except OSError as failure:
                fix = "" if self._has_answered else f"; {CHECK_ADDRESS}"
                if hasattr(failure, "verify_code"):
                    fix = "; if its certificate is from an authority of your own, set SSL_CERT_FILE"
                error = UnavailableError(f"{self._url} doesn't answer: {failure}{fix}")
                waits = self._has_answered and (repeatable or connection is None)
                if connection:
                    connection.close()
            deadline = deadline or time.monotonic() + self._patience_s
            if not waits or time.monotonic() + wait_s > deadline:
                raise error
            time.sleep(wait_s)

    def _whole(self, connection: Connection) -> bytes:
        content = connection.whole_body()
        self._idle.append(connection)
        return content

    def _take(self) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return Connection(self._server, self._headers, self._proxy)
            if connection.reusable:
                return connection
            connection.close()

    def _put_back(self, connection: Connection) -> None:
        if connection.reusable:
            self._idle.append(connection)
        else:
            connection.close()


def _plain(name: str, value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise InvalidError(f"{name} holds characters that HTTP can't carry")
    return value
