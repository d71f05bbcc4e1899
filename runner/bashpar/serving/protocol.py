"""uvicorn's HTTP, with a bound on all that it would buffer and refusals in the API's shape."""

from typing import Any

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from bashpar.errors import BashparError
from bashpar.serving.bodies import problem_response

HEADER_BYTES = 64 << 10
MAX_HEADERS = 100
MAX_PIPELINED = 16
_CONNECTION = "bashpar.connection"


class BoundedHttp(HttpToolsProtocol):
    receiving = True
    """A request is partly here, or the first hasn't begun."""
    refused = False
    quiet_s = 0
    """Whoever times the connection counts this up, and progress resets it."""
    request_bytes = 0
    """About how much of an unfinished request has come."""
    _bytes_since_progress = 0
    _may_be_long = True
    _complaint: str | None = None

    def __init__(self, **options: Any) -> None:
        options["app_state"] = {_CONNECTION: self}
        super().__init__(**options)

    async def drained(self) -> None:
        """Wait until the reply has left this process, or never will."""
        if self.flow.write_paused:
            await self.flow.drain()

    def data_received(self, data: bytes) -> None:
        if self.refused:
            return
        self._may_be_long = self.receiving or len(data) > HEADER_BYTES
        self._bytes_since_progress += len(data)
        super().data_received(data)
        # The parser would buffer headers, and a chunked body's trailers, without limit.
        if (self.receiving or self._bytes_since_progress) and not self.refused:
            self.check_unfinished(len(data))

    def check_unfinished(self, added_bytes: int) -> None:
        self.request_bytes += added_bytes
        if self._bytes_since_progress > HEADER_BYTES or len(self.headers or ()) > MAX_HEADERS:
            self.send_400_response(_TOO_LONG)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # These refer back to us, and would keep the last request's bytes until a full collection.
        self.app_state, self.scope, self.cycle = {}, None, None  # type: ignore[assignment]
        self.pipeline.clear()

    def on_message_begin(self) -> None:
        self.receiving, self.quiet_s = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if len(self.headers) > MAX_HEADERS or (
            self._may_be_long
            and len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
            > HEADER_BYTES
        ):
            self._stop_parsing(_TOO_LONG)
        if len(self.pipeline) >= MAX_PIPELINED:
            self._stop_parsing(f"the limit is {MAX_PIPELINED} pipelined requests")
        self._bytes_since_progress = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._bytes_since_progress = self.quiet_s = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_since_progress, self.request_bytes, self.receiving = 0, 0, False
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self.refused = self.receiving = True
        if self.cycle and not self.cycle.response_complete:
            # A refusal now would be taken for the answer to an earlier request.
            self.transport.abort()
            return
        self.headers, self.scope = [], None  # type: ignore[assignment]
        refusal = problem_response(BashparError(self._complaint or msg))
        headers = [*refusal.raw_headers, (b"connection", b"close")]
        head = STATUS_LINE[400] + b"".join(b"%b: %b\r\n" % header for header in headers)
        self.transport.write(b"%b\r\n%b" % (head, bytes(refusal.body)))
        # Closing with the rest unread would reset the connection, and the refusal could be lost.
        self.transport.write_eof()

    def _stop_parsing(self, complaint: str) -> None:
        """uvicorn answers an error in a parser's callback with `send_400_response`."""
        self._complaint = complaint
        raise BashparError(complaint)


_TOO_LONG = f"the limit for a request's head is {HEADER_BYTES >> 10} KB, and {MAX_HEADERS} headers"


def connection_of(scope: Scope) -> BoundedHttp:
    connection: BoundedHttp = scope["state"][_CONNECTION]
    return connection
