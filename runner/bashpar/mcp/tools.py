"""A run as MCP tools, whatever the transport. The list of tools never changes during a run."""

import json
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Protocol, TypeVar

import msgspec

from bashpar.errors import ConflictError, InvalidError
from bashpar.runs.seats import Seat
from bashpar.runs.shell import SHELL_TOOLS, describe_tool
from bashpar.serving.bodies import check_json, parse_json
from bashpar.tables import ToPar
from bashpar.wire import CallReply, CallRequest, OpenRequest, RoomView, RunView, Tool

T = TypeVar("T")

RunId = Annotated[
    str, msgspec.Meta(pattern="^[0-9a-f]{1,64}$", description="The id that open_run gave.")
]


class Entrant(Protocol):
    async def open_run(self, request: OpenRequest) -> RunView: ...

    def seat(self, run_id: str) -> Seat: ...


@dataclass(frozen=True)
class ToolResult:
    text: str
    receipt: dict[str, Any]


class Toolbox(Protocol):
    async def tools(self) -> list[Tool]: ...

    async def call(self, name: str, args: dict[str, Any], key: str | None) -> ToolResult:
        """Raise BashparError for a refusal."""


class _Room(msgspec.Struct):
    pass


class _Submit(msgspec.Struct, forbid_unknown_fields=True):
    args: Annotated[dict[str, Any], msgspec.Meta(description="As the room's schema asks.")] = {}
    tool: Annotated[
        str, msgspec.Meta(description="Only for a room's tool other than its goal.")
    ] = ""


class GiveUpArgs(msgspec.Struct, forbid_unknown_fields=True):
    reason: str


class _OpenRun(msgspec.Struct, forbid_unknown_fields=True):
    course: str = "main"
    mode: Literal["practice", "ranked"] = "practice"
    seed: Annotated[str | int, msgspec.Meta(description="Practice only.")] | msgspec.UnsetType = (
        msgspec.UNSET
    )
    nonce: Annotated[str, msgspec.Meta(description="Ranked only: any random text.")] = ""
    repeat_of: Annotated[str, msgspec.Meta(description="A ranked run to confirm.")] = ""
    season: str = ""
    room: Annotated[str, msgspec.Meta(description="Practice only: one room, alone.")] = ""


class _InRun(msgspec.Struct):
    run: RunId


ROOM = describe_tool(
    "room", _Room, "Show the brief and goal of the room that you are in. It is free. Start here."
)
SUBMIT = describe_tool(
    "submit",
    _Submit,
    "Call the goal action of the room that you are in, which counts against your score; or, "
    "with `tool`, one of its instruments, which does not.",
)
GIVE_UP = describe_tool("give_up", GiveUpArgs, "End the run for good. It is scored as it stands.")
OPEN_RUN = describe_tool(
    "open_run",
    _OpenRun,
    "Open a run, and show its id and first room. Open a ranked one only when the user asks for "
    "it: ranked runs are few and public, and an early one becomes the baseline for the season.",
)


class RunTools:
    """The tools of one given run."""

    def __init__(self, seat: Seat) -> None:
        self._seat = seat

    async def tools(self) -> list[Tool]:
        tools = [ROOM, *await self._seat.tools(), SUBMIT, GIVE_UP]
        return list({tool.name: tool for tool in tools}.values())

    async def call(self, name: str, args: dict[str, Any], key: str | None) -> ToolResult:
        if name == ROOM.name:
            return _of_view(await self._seat.view())
        if name == GIVE_UP.name:
            return _of_view(await self._seat.give_up(_checked(name, args, GiveUpArgs).reason))
        if name == SUBMIT.name:
            submit = _checked(name, _with_args_read(args), _Submit)
            name, args = submit.tool or await self._goal(), submit.args
        reply = await self._seat.call(CallRequest(name, args), key)
        text = f"{reply.text}\n\n{_describe(reply.room)}" if reply.room else reply.text
        return ToolResult(text or "[no output]", _receipt(reply))

    async def _goal(self) -> str:
        view = await self._seat.view()
        if view.room is None:
            raise ConflictError(f"the run is over: {view.status}")
        for tool in view.room.tools:
            if tool.goal:
                return tool.name
        raise InvalidError("a world task has no goal action; its judge watches the character")


class EntrantTools:
    """Tools that open runs, and play the one that each call names."""

    def __init__(self, entrant: Entrant) -> None:
        self._entrant = entrant

    async def tools(self) -> list[Tool]:
        return [OPEN_RUN, *map(_with_run, [ROOM, *SHELL_TOOLS, SUBMIT, GIVE_UP])]

    async def call(self, name: str, args: dict[str, Any], key: str | None) -> ToolResult:
        if name == OPEN_RUN.name:
            check_json(args, allow_nul=False)
            asked = msgspec.to_builtins(_checked(name, args, _OpenRun))
            request = OpenRequest(**{each: value for each, value in asked.items() if value != ""})
            return _of_view(await self._entrant.open_run(request))
        seat = self._entrant.seat(_checked(name, args, _InRun).run)
        rest = {each: value for each, value in args.items() if each != "run"}
        return await RunTools(seat).call(name, rest, key)


def _checked(name: str, args: dict[str, Any], shape: type[T]) -> T:
    try:
        return msgspec.convert(args, shape)
    except msgspec.ValidationError as error:
        raise InvalidError(f"the arguments don't fit {name[:60]}: {str(error)[:300]}") from None


def _with_args_read(submission: dict[str, Any]) -> dict[str, Any]:
    """Models often send an object that has no schema as a string of JSON, or none as null."""
    args = submission.get("args")
    if isinstance(args, str):
        args = parse_json(args.encode(), allow_nul=True, what="`args`") if args.strip() else None
    return submission | {"args": {} if args is None else args}


def _with_run(tool: Tool) -> Tool:
    schema = tool.input_schema
    properties = {"run": msgspec.json.schema(RunId), **schema["properties"]}
    required = ["run", *schema.get("required", [])]
    return replace(tool, input_schema=schema | {"properties": properties, "required": required})


def _of_view(view: RunView) -> ToolResult:
    score = "" if view.to_par is None else f", {ToPar(view.to_par)} to par"
    lines = [f"Run {view.id} ({view.mode}): {view.status}{score}."]
    if view.left:
        seconds = f" and {view.left.seconds} seconds" if view.left.seconds is not None else ""
        lines.append(f"{view.left.calls} calls{seconds} are left.")
    text = " ".join(lines) + f"\n\n{_describe(view.room) if view.room else view.reason or ''}"
    return ToolResult(text, {"run": view.id, **_receipt(view)})


def _receipt(answer: CallReply | RunView) -> dict[str, Any]:
    signed = {"signed": msgspec.to_builtins(answer.signed)} if answer.signed else {}
    return {"seq": answer.seq, "head": answer.head, **signed}


def _describe(room: RoomView) -> str:
    """A client may not have this room's own tools, so spell them out for `submit`."""
    known = {tool.name for tool in (*SHELL_TOOLS, GIVE_UP)}
    tools = [
        f"`{tool.name}`: {tool.description}\nCall it, or `submit` with "
        f"{'' if tool.goal else 'its name and '}args that fit {json.dumps(tool.input_schema)}"
        for tool in room.tools
        if tool.name not in known
    ]
    return "\n\n".join([room.brief, *tools])
