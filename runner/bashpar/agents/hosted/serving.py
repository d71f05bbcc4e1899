"""Serves an ASGI app to the code in a sandbox, over the connections that its wrapper relays."""

import asyncio
import contextlib

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.server import ServerState

from bashpar.errors import BashparError
from bashpar.sandbox.frames import MAX_STREAMS
from bashpar.serving.bodies import problem_response
from bashpar.serving.protocol import BoundedHttp, connection_of
from bashpar.serving.shares import Loans, Share

_KEEP_ALIVE_S = 86_400


class RelayedServer:
    """Pass `accept` to `Sandbox.listen`. A BashparError that the app raises is its reply."""

    def __init__(self, app: ASGIApp, share: Share | None = None) -> None:
        """Bodies and replies are charged to the share. An app that has no large ones needs none."""

        async def reporting(scope: Scope, receive: Receive, send: Send) -> None:
            with Loans(share) if share else contextlib.nullcontext():
                try:
                    await app(scope, receive, send)
                except BashparError as error:
                    await problem_response(error)(scope, receive, send)
                await connection_of(scope).drained()

        self._state = ServerState()
        self._config = uvicorn.Config(
            reporting,
            interface="asgi3",
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            # Doubled, because uvicorn also counts requests whose sender has hung up.
            limit_concurrency=2 * MAX_STREAMS,
        )

    def accept(self) -> asyncio.Protocol:
        protocol = BoundedHttp(config=self._config, server_state=self._state)
        protocol.access_log = False
        return protocol
