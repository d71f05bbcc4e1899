"""`bashpar rerun`"""

import asyncio
import json
import shlex
from collections.abc import Iterable
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Annotated

import typer

from bashpar.audit.archive import Archive
from bashpar.audit.bundle import Bundle
from bashpar.audit.documents import Documents
from bashpar.audit.export import INDEX, bundles_in
from bashpar.audit.report import DiffersError, NotMadeError, failures
from bashpar.audit.trust import Trust
from bashpar.cli.audit import bundle_file, read_key
from bashpar.cli.options import AsJson, RunOrBundle
from bashpar.cli.output import print_result, say
from bashpar.cli.typed import typed_lines
from bashpar.errors import InvalidError
from bashpar.formats.preserved import (
    Inspector,
    Preserved,
    Replayed,
    compare,
    diff,
    find_attempt,
    processes,
    require_modest,
)
from bashpar.formats.registry import FORMATS
from bashpar.offline_audit import own_referees
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.settings import load_settings
from bashpar.tables import printable

_COMMAND_TIMEOUT_S = 600
_SHOWN_LINES = 20
_LAST_FOLDER = "/tmp/.bashpar-folder"


def rerun(
    target: RunOrBundle,
    run: Annotated[
        str | None, typer.Option(help="The id of the run to take from an export.")
    ] = None,
    attempt: Annotated[
        str | None,
        typer.Option(metavar="ROOM.N", help="Such as 2.1 or parser.3; by default, the last."),
    ] = None,
    command: Annotated[
        str | None, typer.Option("--command", "-c", help="Run this in place of a shell.")
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Make the calls again, and show those that differ.")
    ] = False,
    against: Annotated[
        tuple[str, str] | None,
        typer.Option("--diff", metavar="ROOM.N ROOM.N", help="Compare two attempts."),
    ] = None,
    key: Annotated[str | None, typer.Option(help="The key that you trust, as for audit.")] = None,
    as_json: AsJson = False,
) -> None:
    """Restore an attempt's snapshot into a fresh container, and open a shell there.

    With --replay or --diff, show where a run's results or two of its attempts differ.
    """
    if sum(map(bool, (attempt or command, replay, against))) > 1:
        raise typer.BadParameter("choose one of --attempt (with --command), --replay and --diff")
    if as_json and not (replay or against):
        raise typer.BadParameter("--json goes with --replay or --diff")
    with (
        bundle_file(target) as (path, own_key),
        path.open("rb") as given,
        TemporaryFile() as scratch,
    ):
        try:
            file = _bundle_in(given, run, scratch)
            documents = _sound_documents(file, Trust(read_key(key) if key else own_key))
            if run not in (None, documents.record.facts.id):
                raise InvalidError(f"{target}: the bundle is of run {documents.record.facts.id}")
            inspector = FORMATS[documents.transcript.opening.format].inspector(documents)
            if against:
                old, new = (find_attempt(inspector, name) for name in against)
                lines = list(compare(old, new))
                text = "\n".join(lines) or "The two attempts are the same."
                print_result({"diff": lines}, text, as_json)
                return
            require_modest(documents)
            if replay:
                asyncio.run(_replay(inspector, as_json))
            else:
                preserved = find_attempt(inspector, attempt)
                raise typer.Exit(asyncio.run(_shell(inspector, preserved, command)))
        except (DiffersError, NotMadeError, RefusedError, SandboxWreckedError) as error:
            raise InvalidError(f"{target}: {error}") from None


def _bundle_in(file: IO[bytes], run: str | None, scratch: IO[bytes]) -> IO[bytes]:
    """Return the file itself, or one run's bundle if it is an export."""
    archive = Archive(file)
    if INDEX not in archive.names:
        return file
    bundles = bundles_in(archive)
    if run not in bundles:
        problem = f"it has no bundle of run {run[:60]!r}" if run else "it holds a whole season"
        known = ", ".join(islice(bundles, 5)) or "none"
        raise DiffersError(f"{problem}; name one of its runs with --run, such as: {known}")
    scratch.writelines(archive.chunks(bundles[run]))
    return scratch


def _sound_documents(file: IO[bytes], trust: Trust) -> Documents:
    documents = Documents(Bundle(file), trust, FORMATS)
    if failed := failures(documents.check()):
        raise DiffersError(str(failed[0]))
    if not documents.course.rooms:
        raise InvalidError("a world task has no rooms to restore; `bashpar audit` checks it")
    return documents


async def _replay(inspector: Inspector, as_json: bool) -> None:
    calls, differing = 0, []
    async with own_referees(load_settings()) as referees:
        async for call in inspector.replay(referees):
            calls += 1
            if call.recorded != call.replayed:
                differing.append(call)
                if not as_json:
                    _show_difference(call)
    text = f"{calls} calls were made again, and {len(differing)} gave another result."
    print_result({"calls": calls, "differing": differing}, text, as_json)


def _show_difference(call: Replayed) -> None:
    say(printable(f"entry {call.seq}: {call.tool} {json.dumps(call.args)[:200]}"))
    lines = diff(call.recorded, call.replayed, "recorded", "replayed")
    for line in islice(lines, _SHOWN_LINES):
        say(f"  {line[:300]}")
    say("  ...\n" if next(lines, None) else "")


async def _shell(inspector: Inspector, preserved: Preserved, command: str | None) -> int:
    """Return the exit code of the last command."""
    async with (
        own_referees(load_settings()) as referees,
        inspector.restored(referees().sandboxes, preserved, partial(say, error=True)) as sandbox,
    ):
        if command is None:
            _introduce(inspector, preserved)
        return await _obey(sandbox, typed_lines("rerun$ ") if command is None else [command])


def _introduce(inspector: Inspector, preserved: Preserved) -> None:
    when = f"{preserved.label}, which was {preserved.attempt.outcome}"
    say(f"{inspector.restores} is as it was at {when}.", error=True)
    started = "Started" if inspector.restarts_processes else "Not started"
    for process in processes(preserved.snapshot):
        say(printable(f"{started} again: {process}"), error=True)
    say("Each line is one bash command, with no terminal. Ctrl-D leaves.", error=True)


async def _obey(sandbox: Sandbox, commands: Iterable[str]) -> int:
    code = 0
    for command in commands:
        script = (
            f'cd "$(cat {_LAST_FOLDER} 2>/dev/null || pwd)"; '
            f"trap 'pwd >{_LAST_FOLDER}' EXIT; eval {shlex.quote(command)}"
        )
        result = await sandbox.bash(script, timeout_s=_COMMAND_TIMEOUT_S)
        code = 124 if result.exit_code is None else result.exit_code
        if result.output:
            say(result.text.removesuffix("\n"))
        if result.truncated:
            say(f"[only {len(result.output)} of {result.size} bytes are shown]", error=True)
    return code
