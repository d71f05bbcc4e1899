"""Serves the API and the site: in the foreground, or in a thread for one command or test."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import uvicorn
import uvloop

from bashpar.api.admission import Admission
from bashpar.api.app import create_app
from bashpar.api.connections import Connection, Connections, raise_descriptor_limit
from bashpar.api.short_calls import ShortCalls
from bashpar.errors import UnavailableError
from bashpar.service import Service
from bashpar.settings import Settings
from bashpar.web.site import add_site

_LAST_REQUESTS_S = 2


class Server:
    def __init__(self, settings: Settings, host: str, port: int, *, duties: bool) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=2048)
        except (OSError, OverflowError) as error:
            raise UnavailableError(f"can't listen on {host} port {port}: {error}") from None
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        address = f"[{reachable}]" if family == socket.AF_INET6 else reachable
        self.url = f"http://{address}:{self._socket.getsockname()[1]}"
        self.app = create_app(settings, self.url, duties=duties)
        add_site(self.app)
        self.connections = Connections(raise_descriptor_limit())
        config = uvicorn.Config(
            ShortCalls(self.app, Admission(self.app)),
            interface="asgi3",
            proxy_headers=False,
            http=cast(Any, lambda **options: Connection(self.connections, **options)),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=300,
            timeout_graceful_shutdown=_LAST_REQUESTS_S,
        )
        self._uvicorn = uvicorn.Server(config)

    async def serve(self, ready: Future[Service]) -> None:
        """Serve until `stop`, or a signal in the main thread."""
        # The lifespan is entered here, not by uvicorn, so that a failure to start reaches the user.
        with self._socket, self._uvicorn.capture_signals():
            async with self.app.router.lifespan_context(self.app):
                self.loop = asyncio.get_running_loop()
                shares = self.app.state.service.shares
                shares.most_requests = min(shares.most_requests, self.connections.limit // 2)
                ready.set_result(self.app.state.service)
                sweeping = asyncio.create_task(self.connections.drop_stalled())
                try:
                    await self._uvicorn._serve([self._socket])
                finally:
                    sweeping.cancel()

    def stop(self) -> None:
        self._uvicorn.should_exit = True


@dataclass(frozen=True)
class Embedded:
    url: str
    operator_token: str
    service: Service
    server: Server


@contextmanager
def embedded_server(settings: Settings, *, duties: bool = False) -> Iterator[Embedded]:
    """Run a manager on a free loopback port for as long as the block lasts."""
    server = Server(settings, "127.0.0.1", 0, duties=duties)
    ready: Future[Service] = Future()

    def run() -> None:
        try:
            uvloop.run(server.serve(ready))
        except Exception as error:
            if ready.done():
                raise
            ready.set_exception(error)

    thread = threading.Thread(target=run, name="manager")
    thread.start()
    try:
        service = ready.result()
        yield Embedded(server.url, service.accounts.operator_token, service, server)
    finally:
        server.stop()
        thread.join()
