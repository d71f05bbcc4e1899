"""All that a hosted agent can reach: its own run, the gateway and its log, as one ASGI app."""

import msgspec
from starlette.datastructures import QueryParams
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from bashpar.agents.hosted.launcher import CHUNK_BYTES, LOG_PATH
from bashpar.agents.hosted.logs import LogWriter
from bashpar.errors import ForbiddenError, InvalidError, NotFoundError
from bashpar.mcp.http import McpEndpoint
from bashpar.mcp.tools import GiveUpArgs, RunTools
from bashpar.runs.calls import Calls
from bashpar.runs.seats import LiveSeat
from bashpar.sandbox.sandbox import FILE_BYTES
from bashpar.serving.bodies import (
    BODY_BYTES,
    CALL_BYTES,
    idempotency_key,
    json_response,
    parse_json,
    read_request,
)


class AgentEndpoint:
    """It asks for no token, since only the agent's own container can connect."""

    def __init__(
        self, calls: Calls, mcp: McpEndpoint, gateway: ASGIApp | None, log: LogWriter
    ) -> None:
        self._seat, self._mcp, self._gateway, self._log = LiveSeat(calls), mcp, gateway, log
        self._run_path = f"/v1/runs/{calls.run.id}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if (scope["method"], path) == ("POST", LOG_PATH):
            await self._log.add(await read_request(scope, receive, CHUNK_BYTES))
            await json_response(b"null")(scope, receive, send)
        elif path == f"{self._run_path}/mcp":
            await self._mcp.serve(RunTools(self._seat), scope, receive, send)
        elif path.startswith("/v1/runs"):
            await (await self._play(scope, receive))(scope, receive, send)
        elif self._gateway:
            await self._gateway(scope, receive, send)
        else:
            raise ForbiddenError("this agent reaches no model; name one in its agent.toml")

    async def _play(self, scope: Scope, receive: Receive) -> Response:
        seat, key = self._seat, idempotency_key(dict(scope["headers"]))
        match scope["method"], scope["path"].removeprefix(self._run_path):
            case "POST", "/calls":
                body = await read_request(scope, receive, CALL_BYTES)
                return json_response(await seat.call_json(body, key))
            case "PUT", "/files":
                body = await read_request(scope, receive, FILE_BYTES)
                return json_response(await seat.put_file(_file_path(scope), body, key))
            case "GET", "/files":
                return await seat.get_file(_file_path(scope), key)
            case "GET", "":
                return json_response(msgspec.json.encode(await seat.view()))
            case "POST", "/give-up":
                asked = parse_json(await read_request(scope, receive, BODY_BYTES))
                try:
                    reason = msgspec.convert(asked, GiveUpArgs).reason
                except msgspec.ValidationError as error:
                    raise InvalidError(f"giving up takes {{reason}}: {error}") from None
                return json_response(msgspec.json.encode(await seat.give_up(reason)))
        raise NotFoundError(
            f"a hosted agent has GET {self._run_path}, POST to its /calls, /give-up and /mcp, and "
            "GET and PUT of its /files"
        )


def _file_path(scope: Scope) -> str:
    return QueryParams(scope["query_string"]).get("path", "")
