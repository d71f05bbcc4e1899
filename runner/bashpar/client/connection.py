"""One HTTP/1.1 connection, on the C parser that the server uses.

No library keeps a call that follows a pause within half of SWE-ReX's time on every Python. Raced on
Python 3.12 and on an unoptimised 3.11, this code took 0.49 and 0.51 of that time, pycurl 0.51 and
0.51, and http.client 0.55 and 0.53. A kept WebSocket with no retries or bounds took 0.51 and 0.49
with websocket-client, and 0.50 and 0.55 with websockets.
"""

import io
import select
import socket
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult

import httptools

if TYPE_CHECKING:
    from bashpar.client.proxy import Proxy

_CONNECT_TIMEOUT_S = 10
_READ_BYTES = 1 << 16
_LARGEST_BLOCK_BYTES = 64 << 20


class _Rest(io.RawIOBase):
    """A body whose start has been received already."""

    def __init__(self, start: bytes, source: socket.socket) -> None:
        self._start, self._source = io.BytesIO(start), source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._start.readinto(buffer) or self._source.recv_into(buffer):
            return count
        raise ConnectionResetError("the connection was closed")


class Connection:
    """Every method raises OSError if the server can't be reached, or its answer is broken.

    Headers are given as the lines that are sent.
    """

    def __init__(self, server: SplitResult, headers: str, proxy: "Proxy | None") -> None:
        secure = server.scheme == "https"
        address = server.hostname or "", server.port or (443 if secure else 80)
        self._root = server.path.rstrip("/")
        if proxy is None:
            self._socket = socket.create_connection(address, _CONNECT_TIMEOUT_S)
        elif secure:
            self._socket = proxy.tunnel(*address, _CONNECT_TIMEOUT_S)
        else:
            self._socket = socket.create_connection((proxy.host, proxy.port), _CONNECT_TIMEOUT_S)
            self._root = f"http://{server.netloc}{self._root}"
            headers += "".join(f"{name}: {value}\r\n" for name, value in proxy.headers.items())
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if secure:
            import ssl

            context = ssl.create_default_context()
            self._socket = context.wrap_socket(self._socket, server_hostname=server.hostname)
        self._socket.settimeout(None)
        self._own_headers = f"Host: {server.netloc}\r\n{headers}"
        self._parser = httptools.HttpResponseParser(self)
        self._idle = select.poll()
        self._idle.register(self._socket, select.POLLIN)
        self._unread: deque[bytes] = deque()
        self._complete = True
        self.status = 0
        self.headers: dict[bytes, bytes] = {}

    @property
    def reusable(self) -> bool:
        """An idle connection is readable only when the server has closed it."""
        return self._complete and not self._unread and not self._idle.poll(0)

    def ask(self, method: str, path: str, headers: str, body: bytes) -> None:
        """Send a request, and read as far as the response's status and headers."""
        head = (
            f"{method} {self._root}{path} HTTP/1.1\r\n"
            f"{self._own_headers}{headers}Content-Length: {len(body)}\r\n\r\n"
        )
        self.status, self.headers, self._complete = 0, {}, False
        # A short request goes in one packet, which wakes the server once.
        for piece in [head.encode(), body] if len(body) > _READ_BYTES else [head.encode() + body]:
            self._socket.sendall(piece)
        while not self.status:
            self._receive()

    def body(self) -> Iterator[bytes]:
        while self._unread or not self._complete:
            if self._unread:
                yield self._unread.popleft()
            else:
                self._receive()

    def whole_body(self) -> bytes:
        """A long body is read straight into one block, since fresh memory is slow to get."""
        length = int(self.headers.get(b"content-length", 0))
        if self._complete or not _READ_BYTES < length <= _LARGEST_BLOCK_BYTES:
            return b"".join(self.body())
        with io.BufferedReader(_Rest(b"".join(self._unread), self._socket), 1) as reader:
            content = reader.read(length)
        self._unread.clear()
        # The old parser still waits for the bytes that it was spared.
        self._parser, self._complete = httptools.HttpResponseParser(self), True
        return content

    def close(self) -> None:
        self._socket.close()

    def _receive(self) -> None:
        data = self._socket.recv(_READ_BYTES)
        if not data:
            raise ConnectionResetError("the connection was closed")
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            raise ConnectionError("what it sent is not HTTP") from None

    # The parser calls these.

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_body(self, chunk: bytes) -> None:
        self._unread.append(chunk)

    def on_message_complete(self) -> None:
        self._complete = True
