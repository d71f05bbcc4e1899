"""The manager's end of the `standings` command. Its calls take the same path as any other."""

import asyncio
import contextlib
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from bashpar.errors import BashparError, InvalidError, UnavailableError
from bashpar.formats.worlds import standings
from bashpar.kit import Node
from bashpar.runs.calls import Calls
from bashpar.runs.game import COMMANDS_FOLDER
from bashpar.runs.manager import give_up
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.sandbox.streams import LINE_BYTES, Acceptor
from bashpar.serving.shares import CountedLoans


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    tool: str
    args: dict[str, str | int | float | bool] = {}
    key: str | None = None


async def offer_standings(sandbox: Sandbox, calls: Calls) -> None:
    """Put the command in a container and answer it. Call it again after taking a run over."""
    # In a container that was taken over, it is there already, or the agent has removed it.
    with contextlib.suppress(RefusedError):
        await sandbox.lay({f"{COMMANDS_FOLDER}/standings": Node("file", 0o755, _script())})
    await sandbox.listen(standings.SOCKET, Acceptor(partial(_serve, calls)))


@cache
def _script() -> bytes:
    return Path(standings.__file__).read_bytes()


async def _serve(calls: Calls, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while True:
        try:
            line = await reader.readline()
            if not line:
                return
            request = msgspec.json.decode(line, type=_Request)
        except (ValueError, RecursionError) as error:
            shape = f'a line of {{"tool", "args"}} of at most {LINE_BYTES >> 10} KB'
            writer.write(msgspec.json.encode({"error": f"send {shape}: {error}"}) + b"\n")
            return
        try:
            with CountedLoans(calls.share):
                await _write(writer, await _answer(calls, request))
        except UnavailableError:
            # The command asks again, with the same key, when its connection drops.
            return
        except BashparError as error:
            await _write(writer, {"error": str(error)})


async def _write(writer: asyncio.StreamWriter, answer: dict[str, Any]) -> None:
    """Raise ConnectionError if the caller has gone."""
    writer.write(msgspec.json.encode(answer) + b"\n")
    await writer.drain()


async def _answer(calls: Calls, request: _Request) -> dict[str, Any]:
    if request.tool == "give_up":
        reason = request.args.get("reason")
        if not isinstance(reason, str) or not reason.strip():
            raise InvalidError('say why: standings give-up "<why>"')
        view = await give_up(calls.run, reason)
        if view.status == "live":
            raise UnavailableError("the run is moving to another manager")
        return {"output": f"the run is over: {view.status}", "exit_code": 0}
    reply = await calls.call(request.tool, dict(request.args), request.key)
    if not reply.output and reply.status != "live":
        return {"error": f"the run is over: {reply.status}"}
    return {"output": reply.output, "exit_code": reply.exit_code or 0}
