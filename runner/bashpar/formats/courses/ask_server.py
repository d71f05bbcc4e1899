"""The manager's end of `ask.py`, through which a script in a room calls its instruments."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from bashpar.errors import BashparError, InvalidError, UnavailableError
from bashpar.files import require_known
from bashpar.formats.courses import ask
from bashpar.kit import Node
from bashpar.sandbox.sandbox import Sandbox
from bashpar.sandbox.streams import Acceptor
from bashpar.serving.bodies import parse_json

ASK_PATH = "/tmp/ask.py"

Asker = Callable[[str, dict[str, Any], str | None], Awaitable[str]]
"""From an instrument, its arguments and an idempotency key, to one line of JSON."""
Scope = Callable[[], AbstractContextManager[object]]


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    tool: str
    args: dict[str, Any]
    key: str | None = None


@cache
def ask_script() -> Node:
    """It belongs at ASK_PATH."""
    return Node("file", 0o755, Path(ask.__file__).read_bytes())


async def serve_ask(
    sandbox: Sandbox, names: Collection[str], asker: Asker, counted: Scope = nullcontext
) -> None:
    """Answer the script for these instruments only. Call it again after taking a run over.

    Each request is served inside `counted`, until the script has read its reply.
    """
    await sandbox.listen(ask.SOCKET, Acceptor(partial(_serve, names, asker, counted)))


async def _serve(
    names: Collection[str],
    asker: Asker,
    counted: Scope,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    try:
        request = await _read_request(reader)
        require_known(request.tool, names, "this room has no instrument", InvalidError)
        with counted():
            await _reply(writer, (await asker(request.tool, request.args, request.key)).encode())
    except UnavailableError:
        # The script asks again, with the same key, when its connection drops.
        return
    except BashparError as error:
        await _reply(writer, msgspec.json.encode({"error": str(error)}))


async def _reply(writer: asyncio.StreamWriter, reply: bytes) -> None:
    writer.write(reply + b"\n")
    await writer.drain()


async def _read_request(reader: asyncio.StreamReader) -> _Request:
    try:
        return msgspec.convert(parse_json(await reader.readline()), _Request)
    except ValueError as error:
        raise InvalidError(f'send one line of {{"tool", "args"}}: {error}') from None
