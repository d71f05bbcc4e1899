"""The server's HTTP, with a shortcut for tool calls."""

import asyncio
import logging
import re
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from bashpar.api.callers import bearer_token
from bashpar.api.connections import Connection, Connections
from bashpar.api.problems import OUR_FAULT
from bashpar.api.run_router import RunRouter
from bashpar.errors import BashparError, InternalError
from bashpar.serving.bodies import idempotency_key, problem_response
from bashpar.serving.shares import CountedLoans, Share

logger = logging.getLogger(__name__)

_SHORT_BODY_BYTES = 64 << 10
"""uvicorn reads a body of up to this size without waiting for anyone to take it."""
_CALLS_PATH = re.compile(rb"/v1/runs/([0-9a-f]+)/calls")
_OK = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n"


class Http(Connection):
    known: tuple[str, Share] | None = None
    """The last call's token, and whose share it uses. The router still checks it for each call."""

    def __init__(self, run_router: RunRouter, roster: Connections, **options: Any) -> None:
        super().__init__(roster, **options)
        self.run_router = run_router

    def start_request(self) -> None:
        found = _CALLS_PATH.fullmatch(self.url)
        if found and self._is_plain(headers := dict(self.headers)):
            self.cycle = cast(Any, _ShortCall(self, found[1].decode(), headers))
        else:
            super().start_request()

    def _is_plain(self, headers: dict[bytes, bytes]) -> bool:
        """Anything else takes the route `call_tool`, which reaches the same handler slowly."""
        return (
            self.parser.get_method() == b"POST"
            and 0 < int(headers.get(b"content-length", 0)) <= _SHORT_BODY_BYTES
            and self.parser.should_keep_alive()
            and self.parser.get_http_version() == "1.1"
            and not (self.expect_100_continue or self.flow.write_paused or b"upgrade" in headers)
            and (self.cycle is None or self.cycle.response_complete)
            and b"authorization" in headers
        )


class _ShortCall:
    """Takes the place of uvicorn's request cycle, which costs more and replies in two packets."""

    # uvicorn reads and sets these.
    body = b""
    more_body = keep_alive = True
    disconnected = response_started = response_complete = waiting_for_100_continue = False

    def __init__(self, http: Http, run_id: str, headers: dict[bytes, bytes]) -> None:
        self._http, self._run_id, self._headers = http, run_id, headers

    @property
    def message_event(self) -> "_ShortCall":
        return self

    def set(self) -> None:
        """Called for each piece of the body, at its end, and when the connection is lost."""
        if not (self.more_body or self.response_started):
            self.response_started = True
            self._http.tasks.add(self._http.loop.create_task(self._serve()))

    async def _serve(self) -> None:
        http, headers = self._http, self._headers
        try:
            token = bearer_token(headers.get(b"authorization", b"").decode("latin-1"))
            if http.known is None or http.known[0] != token:
                http.known = token, await http.run_router.share_of(token)
            share = http.known[1]
            http.owner = share.name
            with CountedLoans(share):
                await self._call(token)
                if http.flow.write_paused:
                    await http.drained()
        except BashparError as error:
            self._refuse(error)
        except Exception:
            logger.exception("a call of run %s failed", self._run_id)
            self._refuse(InternalError(OUR_FAULT))
        finally:
            http.tasks.discard(asyncio.current_task(http.loop))

    async def _call(self, token: str) -> None:
        """A function of its own, so that only the transport holds a reply that waits to be read."""
        seat = self._http.run_router.seat(token, self._run_id)
        body = await seat.call_json(self.body, idempotency_key(self._headers))
        self._reply(_OK % len(body), [], body)

    def _refuse(self, error: BashparError) -> None:
        refusal = problem_response(error)
        self._reply(STATUS_LINE[error.status], refusal.raw_headers, bytes(refusal.body))

    def _reply(self, head: bytes, headers: list[tuple[bytes, bytes]], body: bytes) -> None:
        http, self.response_complete = self._http, True
        if self.disconnected or http.transport.is_closing():
            return
        for header in http.server_state.default_headers + headers:
            head += b"%b: %b\r\n" % header
        if self.keep_alive:
            # One write is one packet, and wakes the client once.
            http.transport.write(b"%b\r\n%b" % (head, body))
            http.on_response_complete()
        else:
            http.transport.write(b"%bconnection: close\r\n\r\n%b" % (head, body))
            http.transport.close()
