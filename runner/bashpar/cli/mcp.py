"""`bashpar mcp`"""

from typing import Annotated

import typer

from bashpar.cli.connection import connect_to_play


def mcp(
    run: Annotated[
        str | None, typer.Option(help="Offer only this run. By default the agent opens its own.")
    ] = None,
) -> None:
    """Offer the tools to the MCP client that started this command, over stdio."""
    import asyncio

    from bashpar.mcp.stdio import serve_stdio

    with connect_to_play() as client:
        asyncio.run(serve_stdio(client, run))
