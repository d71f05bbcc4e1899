"""The MCP SDK's server, around a Toolbox. The SDK is slow to import, and so is this module."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError

from bashpar.errors import BashparError
from bashpar.mcp.tools import Toolbox

RECEIPT = "bashpar/receipt"
IDEMPOTENCY_KEY = "bashpar/idempotency-key"
INSTRUCTIONS = (
    "These tools play a bashpar run: rooms, one after another, each in a sandbox that only these "
    "tools reach. `room` shows what to do. Exploring is free; every goal action counts against "
    "the score. Keep going until the run is over."
)

Context = ServerRequestContext[Any, Any]


def mcp_server(toolbox_for: Callable[[Context], Toolbox]) -> Server[Any]:
    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        try:
            tools = await toolbox_for(context).tools()
        except BashparError as error:
            raise MCPError(types.INVALID_REQUEST, str(error)) from None
        return types.ListToolsResult(
            tools=[
                types.Tool(name=t.name, description=t.description, input_schema=t.input_schema)
                for t in tools
            ]
        )

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        key = (params.meta or {}).get(IDEMPOTENCY_KEY)
        try:
            result = await toolbox_for(context).call(
                params.name, params.arguments or {}, None if key is None else str(key)
            )
        except BashparError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        # The receipt isn't structured content, which some clients show in place of the text.
        return types.CallToolResult(
            content=[types.TextContent(text=result.text)], _meta={RECEIPT: result.receipt}
        )

    return Server(
        "bashpar",
        version=version("bashpar"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No argument travels in a header. Unless told so, the SDK lists the tools for every call.
        get_tool_input_schema=lambda _: None,
    )
