"""`bashpar play`"""

import sys
from importlib import import_module
from typing import Annotated

import msgspec
import typer

from bashpar.cli.connection import connect_to_play
from bashpar.cli.options import Dials, Ranked, Room, Season, Seed, Yes, mode_of, read_dials
from bashpar.cli.output import print_table, say, scorecard_table
from bashpar.cli.ranked import warn_of_baseline
from bashpar.cli.typed import tool_args, usage, whole_command
from bashpar.client import Run
from bashpar.errors import BashparError, ConflictError, InvalidError
from bashpar.wire import CallReply

_HELP = """\
Each line is a bash command, run in a new shell in /work; here-documents work. Also:
  :brief  :card  :give-up WHY  :quit (the run stays open)  :help"""
_SHELL_TOOLS = ("bash", "read_file", "write_file")


def play(
    course: Annotated[str, typer.Argument(help="A course or a world task.")] = "main",
    seed: Seed = None,
    room: Room = None,
    dials: Dials = None,
    ranked: Ranked = False,
    repeat: Annotated[str | None, typer.Option(help="A ranked run to confirm.")] = None,
    resume: Annotated[str | None, typer.Option(help="A live run to go on with.")] = None,
    season: Season = None,
    yes: Yes = False,
) -> None:
    """Play a course yourself. Without a server, one runs for as long as you play."""
    if sys.stdin.isatty():
        import_module("readline")
    with connect_to_play() as client:
        if resume:
            run = client.run(resume)
        else:
            if ranked and not repeat:
                warn_of_baseline(client, course, season, yes=yes)
            run = client.open_run(
                course,
                mode_of(ranked or bool(repeat)),
                seed=seed,
                repeat_of=repeat,
                season=season,
                room=room,
                dials=read_dials(dials),
            )
        say(f"Run {run.id}")
        # A script that goes on with a run has seen the room, and can ask for `:brief` and `:card`.
        terse = resume and not sys.stdin.isatty()
        if run.live and not terse:
            _show_room(run)
        _prompt(run)
        if not (run.live and terse):
            _show_card(run)


def _prompt(run: Run) -> None:
    while run.live:
        try:
            line = _read(f"{run.room.name}$ ")
            if line.strip() in (":quit", "exit"):
                return
            if line.startswith(":"):
                _obey(run, *line[1:].strip().partition(" ")[::2])
            elif line.strip():
                _show_reply(run, run.bash(whole_command(line, lambda: _read("> "))))
        except (EOFError, KeyboardInterrupt):
            return
        except ConflictError as error:
            say(str(error), error=True)
            run.view()
        except BashparError as error:
            say(str(error), error=True)


def _read(prompt: str) -> str:
    if sys.stdin.isatty():
        return input(prompt)
    line = input().removesuffix("\r").removeprefix("\ufeff")
    say(prompt + line)
    return line


def _obey(run: Run, word: str, rest: str) -> None:
    tools = {tool.name: tool for tool in run.room.tools}
    if word == "submit":
        word = next((tool.name for tool in run.room.tools if tool.goal), word)
    if word in tools:
        _show_reply(run, run.call(tools[word].name, tool_args(tools[word], rest)))
    elif word == "give-up":
        if not rest:
            raise InvalidError("say why, as in `:give-up I am stuck`; the reason goes on record")
        run.give_up(rest)
    elif word == "brief":
        _show_room(run)
    elif word == "help":
        _show_help(run)
    elif word == "card":
        _show_card(run)
    else:
        raise InvalidError(f"there is no :{word}; try :help")


def _show_reply(run: Run, reply: CallReply) -> None:
    if reply.text:
        say(reply.text)
    if reply.room:
        _show_room(run)


def _show_room(run: Run) -> None:
    say(f"\n{run.room.brief}\n")
    _show_help(run)


def _show_help(run: Run) -> None:
    say(_HELP)
    for tool in run.room.tools:
        if tool.name not in _SHELL_TOOLS:
            calls = f"Calls {tool.name}. " if tool.goal else ""
            say(f"  {usage(tool)}\n      {calls}{tool.description}")
            for name, schema in tool.input_schema.get("properties", {}).items():
                if "description" in schema:
                    say(f"      {name}: {schema['description']}")
    say()


def _show_card(run: Run) -> None:
    view = run.view()
    title = f"{view.course}, {view.mode}" + (f", seed {view.seed}" if view.seed else "")
    if view.card.rooms:
        print_table(scorecard_table(view.card, title))
    if view.result:
        from bashpar.formats.worlds.figures.tables import result_display
        from bashpar.rules.world_result import WorldResult

        print_table(result_display(msgspec.convert(view.result, WorldResult), title))
    if view.status == "live":
        say(f"The run is live. While its server is up: bashpar play --resume {view.id}")
    elif view.status != "cleared":
        say(f"The reason on record: {view.reason}")
