"""Serves an ASGI app to the code in a sandbox, over the sockets that its wrapper relays."""

import asyncio
import socket

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from bashpar.bodies import problem_response
from bashpar.errors import BashparError
from bashpar.sandbox.frames import MAX_STREAMS

_KEEP_ALIVE_S = 86_400


class RelayedServer:
    """Pass `accept` to `Sandbox.listen`. A BashparError that the app raises is its reply."""

    def __init__(self, app: ASGIApp) -> None:
        async def reporting(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                await app(scope, receive, send)
            except BashparError as error:
                await problem_response(error)(scope, receive, send)

        self._state = ServerState()
        self._config = uvicorn.Config(
            reporting,
            interface="asgi3",
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            # It also counts requests whose sender has hung up.
            limit_concurrency=2 * MAX_STREAMS,
        )

    async def accept(self, connection: socket.socket) -> None:
        await asyncio.get_running_loop().connect_accepted_socket(self._protocol, connection)

    def _protocol(self) -> H11Protocol:
        # Unlike httptools, h11 bounds the size of a request's head.
        protocol = H11Protocol(self._config, self._state, {})
        protocol.access_log = False
        return protocol
