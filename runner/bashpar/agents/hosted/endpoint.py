"""All that a hosted agent can reach: its own run, the gateway and its log, as one ASGI app."""

import msgspec
from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from bashpar.agents.hosted.launcher import CHUNK_BYTES, LOG_PATH
from bashpar.agents.hosted.logs import LogWriter
from bashpar.errors import ForbiddenError, InvalidError, NotFoundError
from bashpar.mcp.http import McpEndpoint
from bashpar.runs.calls import Calls
from bashpar.runs.manager import give_up
from bashpar.runs.raw_files import content_response, read_call, succeeded, write_call
from bashpar.runs.views import view_of
from bashpar.sandbox.sandbox import FILE_BYTES
from bashpar.serving.bodies import (
    BODY_BYTES,
    CALL_BYTES,
    idempotency_key,
    parse_call,
    parse_json,
    read_body,
    send_json,
)


class _GiveUp(msgspec.Struct, forbid_unknown_fields=True):
    reason: str


class AgentEndpoint:
    """It asks for no token, since only the agent's own container can connect."""

    def __init__(
        self, calls: Calls, mcp: McpEndpoint, gateway: ASGIApp | None, log: LogWriter
    ) -> None:
        self._calls, self._mcp, self._gateway, self._log = calls, mcp, gateway, log
        self._run_path = f"/v1/runs/{calls.run.id}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope["method"], scope["path"]
        if (method, path) == ("POST", LOG_PATH):
            await self._log.add(await _body(scope, receive, CHUNK_BYTES))
            await send_json(send, None)
        elif path == f"{self._run_path}/mcp":
            await self._mcp.serve_run(self._calls, scope, receive, send)
        elif path == f"{self._run_path}/files" and method in ("GET", "PUT"):
            await self._transfer(scope, receive, send)
        elif path.startswith("/v1/runs"):
            await send_json(send, await self._play(scope, receive))
        elif self._gateway:
            await self._gateway(scope, receive, send)
        else:
            raise ForbiddenError("this agent reaches no model; name one in its agent.toml")

    async def _transfer(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = QueryParams(scope["query_string"]).get("path", "")
        key = idempotency_key(dict(scope["headers"]))
        if scope["method"] == "PUT":
            call = write_call(path, await _body(scope, receive, FILE_BYTES))
            await send_json(send, succeeded(await self._calls.call(call.tool, call.args, key)))
        else:
            call = read_call(path)
            response = content_response(await self._calls.call(call.tool, call.args, key))
            await response(scope, receive, send)

    async def _play(self, scope: Scope, receive: Receive) -> object:
        route, run = (scope["method"], scope["path"]), self._calls.run
        if route == ("GET", self._run_path):
            return await view_of(run)
        if route == ("POST", f"{self._run_path}/calls"):
            call = parse_call(await _body(scope, receive, CALL_BYTES))
            key = idempotency_key(dict(scope["headers"]))
            return await self._calls.call(call.tool, call.args, key)
        if route == ("POST", f"{self._run_path}/give-up"):
            body = parse_json(await _body(scope, receive, BODY_BYTES))
            try:
                return await give_up(run, msgspec.convert(body, _GiveUp).reason)
            except msgspec.ValidationError as error:
                raise InvalidError(f"giving up takes {{reason}}: {error}") from None
        raise NotFoundError(
            f"a hosted agent has GET {self._run_path}, POST to its /calls, /give-up and /mcp, and "
            "GET and PUT of its /files"
        )


async def _body(scope: Scope, receive: Receive, limit_bytes: int) -> bytes:
    return await read_body(receive, dict(scope["headers"]).get(b"content-length"), limit_bytes)
