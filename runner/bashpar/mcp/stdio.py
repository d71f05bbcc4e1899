"""MCP over stdio: a bridge on the entrant's machine, which plays through the Python client."""

import asyncio
from dataclasses import dataclass

from mcp.server.stdio import stdio_server

from bashpar.client import Client, Run
from bashpar.mcp.server import mcp_server
from bashpar.mcp.tools import EntrantTools, RunTools, Toolbox
from bashpar.runs.seats import Seat
from bashpar.runs.shell import SHELL_TOOLS
from bashpar.wire import CallReply, CallRequest, OpenRequest, RunView, Tool


async def serve_stdio(client: Client, run_id: str | None) -> None:
    """Serve one run's tools, or without an id those that open runs too, until stdin closes."""
    toolbox: Toolbox = EntrantTools(_Entrant(client))
    if run_id:
        run = client.run(run_id)
        tools = [tool for tool in run.room.tools if not tool.goal]
        toolbox = RunTools(_Seat(client, run_id, tools, run))
    server = mcp_server(lambda _: toolbox)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


@dataclass
class _Seat(Seat):
    client: Client
    run_id: str
    offered: list[Tool]
    run: Run | None = None

    async def tools(self) -> list[Tool]:
        return self.offered

    async def view(self) -> RunView:
        return await asyncio.to_thread((await self._run()).view)

    async def call(self, request: CallRequest, key: str | None) -> CallReply:
        return await asyncio.to_thread(
            (await self._run()).call, request.tool, request.args, key=key
        )

    async def give_up(self, reason: str) -> RunView:
        return await asyncio.to_thread((await self._run()).give_up, reason)

    async def _run(self) -> Run:
        self.run = self.run or await asyncio.to_thread(self.client.run, self.run_id)
        return self.run


class _Entrant:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._seats: dict[str, _Seat] = {}

    async def open_run(self, request: OpenRequest) -> RunView:
        run = await asyncio.to_thread(self._client.open_run, **vars(request))
        return await self.seat(run.id).view()

    def seat(self, run_id: str) -> _Seat:
        return self._seats.setdefault(run_id, _Seat(self._client, run_id, SHELL_TOOLS))
