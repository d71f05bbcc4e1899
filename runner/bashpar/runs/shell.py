"""The three tools that every room has."""

import signal
from typing import Annotated, Any

import msgspec

from bashpar.errors import InvalidError, TooLargeError
from bashpar.rules.entries import Answered
from bashpar.runs.game import Call
from bashpar.sandbox.sandbox import FILE_BYTES, OUTPUT_BYTES, CommandResult, Sandbox
from bashpar.wire import Tool

_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\r"))
_Path = Annotated[
    str, msgspec.Meta(min_length=1, max_length=4096, description="Absolute, or from /work or ~.")
]


class _Bash(msgspec.Struct, forbid_unknown_fields=True):
    command: str
    timeout_s: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 60


class _ReadFile(msgspec.Struct, forbid_unknown_fields=True):
    path: _Path


class _WriteFile(msgspec.Struct, forbid_unknown_fields=True):
    path: _Path
    content: str


class _ReadRaw(_ReadFile):
    """The route for raw bytes reads with this, and writes with the next what isn't text."""

    raw: bool


class _WriteRaw(_ReadFile):
    raw: bytes


def describe_tool(name: str, shape: type[msgspec.Struct], description: str) -> Tool:
    (schema,) = msgspec.json.schema_components([shape])[1].values()
    del schema["title"]
    return Tool(name, description, schema)


SHELL_TOOLS = [
    describe_tool(
        "bash",
        _Bash,
        "Run a command in a new shell in /work, with no stdin and no network. Returns stdout and "
        f"stderr together, up to {OUTPUT_BYTES >> 20} MB. Background processes live on.",
    ),
    describe_tool("read_file", _ReadFile, f"Return a file's text, up to {FILE_BYTES >> 20} MB."),
    describe_tool(
        "write_file", _WriteFile, "Create or replace a file, and any folders that it needs."
    ),
]


async def perform_shell(sandbox: Sandbox, call: Call) -> Answered:
    """Carry out a call of one of SHELL_TOOLS, once, however often it is asked for."""
    try:
        if call.tool == "bash":
            bash = msgspec.convert(call.args, _Bash)
            if "\0" in bash.command:
                raise InvalidError("a command can't hold a NUL character")
            result = await sandbox.bash(bash.command, timeout_s=bash.timeout_s, key=call.seq)
        elif call.tool == "read_file":
            read = msgspec.convert(call.args, _ReadRaw if "raw" in call.args else _ReadFile)
            result = await sandbox.read_file(read.path, key=call.seq)
            return _raw(result) if call.args.get("raw") else _answered(_cut_if_binary(result))
        else:
            path, content = _to_write(call.args)
            if len(content) > FILE_BYTES:
                raise TooLargeError(f"the limit for write_file is {FILE_BYTES >> 20} MB")
            result = await sandbox.write_file(path, content, key=call.seq)
    except msgspec.ValidationError as error:
        raise InvalidError(f"the arguments don't fit {call.tool}: {str(error)[:300]}") from None
    return _answered(result)


def _to_write(args: dict[str, Any]) -> tuple[str, bytes]:
    if "raw" in args:
        binary = msgspec.convert(args, _WriteRaw)
        return binary.path, binary.raw
    text = msgspec.convert(args, _WriteFile)
    return text.path, text.content.encode()


def _raw(result: CommandResult) -> Answered:
    """Short text is recorded as text, so that the film can show it."""
    if len(result.output) <= OUTPUT_BYTES and (answered := _answered(result)).raw is None:
        return answered
    notice = f"{len(result.output)} bytes were sent as they are"
    return Answered("", result.exit_code, result.size, result.truncated, notice, result.output)


def _cut_if_binary(result: CommandResult) -> CommandResult:
    """JSON spends up to six bytes on one that isn't text, in every reply, download and audit."""
    content = result.output
    if len(content) <= OUTPUT_BYTES:
        return result
    as_text = content if content.isascii() else content.decode(errors="ignore").encode()
    if len(content) - len(as_text.translate(None, _CONTROL_BYTES)) <= OUTPUT_BYTES:
        return result
    return msgspec.structs.replace(result, output=content[:OUTPUT_BYTES])


def _answered(result: CommandResult) -> Answered:
    notices = []
    try:
        text, raw = result.output.decode(), None
    except UnicodeDecodeError as error:
        text, raw = result.text, result.output
        # The cap may have cut a character in two.
        if not (result.truncated and error.end == len(raw)):
            notices.append(
                f"this isn't UTF-8, first at byte {error.start}: such bytes show as U+FFFD, and "
                "writing this text back would lose them; convert it with iconv, or see it with xxd"
            )
    if result.exit_code is None:
        notices.append("killed at its timeout, with all that it started")
    elif result.exit_code == 128 + signal.SIGKILL:
        notices.append("killed, as happens when the sandbox runs out of memory")
    if result.truncated:
        notices.append(f"only the first {len(result.output)} of {result.size} bytes are shown")
    notice = "; ".join(notices) or None
    return Answered(text, result.exit_code, result.size, result.truncated, notice, raw)
