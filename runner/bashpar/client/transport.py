"""HTTP for the client: one kept-alive connection for each thread, and waiting when told to."""

import http.client
import select
import threading
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from bashpar.errors import InvalidError, UnavailableError, error_for

_CONNECT_TIMEOUT_S = 10


class Transport:
    def __init__(self, url: str, token: str | None, patience_s: float) -> None:
        self._url, self._patience_s = url, patience_s
        self._parts = urlsplit(url)
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname:
            raise InvalidError(f"{url!r} is not a server's address; try http://HOST:PORT")
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidError("the token holds characters that no token has; copy it again")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._connections: dict[int, http.client.HTTPConnection] = {}
        self._has_answered = False

    def send(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str]
    ) -> http.client.HTTPResponse:
        """Return a successful response, which must be read to its end. Raise any other.

        A full or restarting server is waited for. A request whose fate is unknown is sent again
        only if that is safe: it reads, or carries an idempotency key.
        """
        repeatable = method == "GET" or "Idempotency-Key" in headers
        deadline = None
        while True:
            connection, sent, wait_s = self._connection(), False, 0.25
            try:
                self._connect(connection)
                sent = True
                response = self._exchange(connection, method, path, body, headers)
                self._has_answered = True
                if response.status < 300:
                    return response
                error = error_for(response.status, response.read())
                told = response.getheader("Retry-After", "")
                waits = response.status == 429 or (response.status in (502, 503) and repeatable)
                wait_s = int(told) if told.isdigit() else wait_s
            except (OSError, http.client.HTTPException) as failure:
                connection.close()
                error = UnavailableError(f"{self._url} doesn't answer: {failure}")
                waits = self._has_answered and (repeatable or not sent)
            deadline = deadline or time.monotonic() + self._patience_s
            if not waits or time.monotonic() + wait_s > deadline:
                raise error
            time.sleep(wait_s)

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def _connection(self) -> http.client.HTTPConnection:
        thread = threading.get_ident()
        if thread not in self._connections:
            secure = self._parts.scheme == "https"
            kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
            self._connections[thread] = kind(self._parts.netloc, timeout=_CONNECT_TIMEOUT_S)
        return self._connections[thread]

    def _connect(self, connection: http.client.HTTPConnection) -> None:
        if connection.sock:
            # An idle connection is readable only when the server has closed it.
            poll = select.poll()
            poll.register(connection.sock, select.POLLIN)
            if not poll.poll(0):
                return
            connection.close()
        connection.connect()
        connection.sock.settimeout(None)

    def _exchange(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        path: str,
        body: bytes | None,
        headers: Mapping[str, str],
    ) -> http.client.HTTPResponse:
        target = self._parts.path.rstrip("/") + path
        connection.request(method, target, body, {**self._headers, **headers})
        return connection.getresponse()
