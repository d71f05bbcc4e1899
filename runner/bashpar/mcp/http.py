"""MCP over streamable HTTP. It keeps no session, so any manager can answer any request."""

import asyncio
import logging
from importlib import import_module
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bashpar.background import cancel_and_wait
from bashpar.errors import BusyError, UnavailableError
from bashpar.mcp.tools import Toolbox
from bashpar.serving.bodies import BODY_BYTES, CALL_BYTES, parse_json, read_request
from bashpar.serving.shares import current_loans

logger = logging.getLogger(__name__)

_TOOLBOX = "bashpar.toolbox"


class McpEndpoint:
    """One serves any number of runs. It loads the SDK on first use; close it with `aclose`."""

    def __init__(self) -> None:
        self._running: asyncio.Task[None] | None = None
        self._app: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()

    async def load(self) -> ASGIApp:
        """Call it before starting a client that won't wait long for its tools.

        Raises:
            UnavailableError: The SDK can't be loaded. The next call tries again.
        """
        if self._running is None or self._running.done():
            self._app = asyncio.get_running_loop().create_future()
            self._running = asyncio.create_task(self._run())
        app, running = self._app, self._running
        if not app.done():
            either: list[asyncio.Future[Any]] = [app, running]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if app.done():
            return app.result()
        cause = "it was closed" if running.cancelled() else repr(running.exception())
        logger.error("the MCP endpoint didn't load: %s", cause)
        raise UnavailableError(
            "this server's MCP endpoint didn't load, and its log says why; the HTTP API still works"
        )

    async def serve(self, toolbox: Toolbox, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request, at any path and Host. The caller has checked who is asking.

        Raises:
            InvalidError, TooLargeError, BusyError: The body is refused, and nothing has been sent.
        """
        body = await read_request(scope, receive, CALL_BYTES)
        # The SDK makes several copies of a body, so a large one also takes the room of replies.
        loans = current_loans() if len(body) > BODY_BYTES else None
        if loans and not loans.try_take(loans.share.replies, 4 * len(body)):
            raise BusyError("too many large replies are still unread; try again in a moment")
        if body:
            parse_json(body, allow_nul=True)
        unread = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            if unread:
                return unread.pop()
            if scope["method"] == "POST":
                # A call outlives a caller who hangs up, so its request must go on being counted.
                await asyncio.Event().wait()
            return await receive()

        app = await self.load()
        await app({**scope, _TOOLBOX: toolbox}, receive_again, send)

    async def aclose(self) -> None:
        if self._running:
            await cancel_and_wait(self._running)

    async def _run(self) -> None:
        await asyncio.to_thread(import_module, "bashpar.mcp.server")
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from bashpar.mcp.server import mcp_server

        manager = StreamableHTTPSessionManager(
            mcp_server(lambda context: context.request.scope[_TOOLBOX]),  # type: ignore[union-attr]
            json_response=True,
            stateless=True,
            max_request_body_size=CALL_BYTES,
        )
        async with manager.run():
            self._app.set_result(manager.handle_request)
            await asyncio.Event().wait()
