"""`bashpar audit`"""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bashpar.audit.limits import TIME_LIMIT_S
from bashpar.audit.report import Check, conclude, failures
from bashpar.cli.connection import connect, is_local
from bashpar.cli.options import AsJson, RunOrBundle
from bashpar.cli.output import error_text, print_json, say
from bashpar.client.client import api_path, receipts_path
from bashpar.errors import BashparError, NotFoundError
from bashpar.tables import printable

if TYPE_CHECKING:
    from bashpar.audit.trust import Trust

NOT_REGRADED = 3
_EXIT_CODES = {"passed": 0, "failed": 1, "not re-graded": NOT_REGRADED}
_HEX_32_BYTES = "[0-9a-f]{64}"


def audit(
    target: RunOrBundle,
    key: Annotated[
        str | None,
        typer.Option(help="The server's public key or its fingerprint, or a file of /v1/key."),
    ] = None,
    secret: Annotated[
        str | None, typer.Option(help="The revealed secret, for a bundle from before the reveal.")
    ] = None,
    receipts: Annotated[
        Path | None,
        typer.Option(exists=True, help="A file or folder of them; by default, the client's own."),
    ] = None,
    ruling: Annotated[
        str | None, typer.Option(help="The hash of a ruling that the file must hold.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 3 if any check but `receipts` was not made.")
    ] = False,
    time_limit: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Stop a run's audit after this long.")
    ] = TIME_LIMIT_S,
    as_json: AsJson = False,
) -> None:
    """Check a run from its evidence alone, judging every attempt again in a sandbox.

    The exit code is 0 if it passed, 1 if it failed, and 3 if it could not be re-graded.
    """
    trusted = read_key(key) if key else None
    if secret is not None and not re.fullmatch(_HEX_32_BYTES, secret):
        raise typer.BadParameter("a secret is 64 hex digits", param_hint="--secret")
    if ruling is not None and not re.fullmatch(_HEX_32_BYTES, ruling):
        raise typer.BadParameter("a ruling's hash is 64 hex digits", param_hint="--ruling")
    try:
        with bundle_file(target) as (path, own_key):
            code = show_audit(
                path,
                trusted or own_key,
                secret,
                receipts,
                ruling=ruling,
                strict=strict,
                as_json=as_json,
                time_limit_s=time_limit,
            )
    except (BashparError, OSError) as error:
        # Exit code 1 would say that the run failed its audit.
        say(error_text(error), error=True)
        code = NOT_REGRADED
    raise typer.Exit(code)


def show_audit(
    path: Path,
    key: str | None = None,
    secret: str | None = None,
    receipts: Path | None = None,
    *,
    ruling: str | None = None,
    strict: bool = False,
    as_json: bool = False,
    time_limit_s: float = TIME_LIMIT_S,
) -> int:
    """Audit a file, print what is found, and return the exit code."""
    import asyncio

    from bashpar.audit.receipts import read_receipts
    from bashpar.audit.trust import Trust

    given = read_receipts(receipts) if receipts and receipts.is_file() else []
    folder = receipts or receipts_path("").parent
    trust = Trust(key, secret, given, ruling)
    checks = asyncio.run(_make_checks(path, trust, folder, time_limit_s, quiet=as_json))
    unmade = sorted({check.name for check in checks if check.status == "not made"})
    conclusion, failed = conclude(checks), failures(checks)
    if strict and conclusion == "passed" and set(unmade) - {"receipts"}:
        conclusion = "not re-graded"
    verified = any((check.name, check.status) == ("signer", "passed") for check in checks)
    if as_json:
        print_json({"conclusion": conclusion, "signer_verified": verified, "checks": checks})
    elif failed:
        say(f"\nFAILED at {printable(str(failed[0]))}")
    else:
        left = f" Not made: {', '.join(unmade)}." if unmade else ""
        say(f"\n{'PASSED' if conclusion == 'passed' else 'INCOMPLETE'}: no check failed.{left}")
        if not verified:
            say("The signer is not verified, so anyone could have made this file; see --key.")
    return _EXIT_CODES[conclusion]


@contextmanager
def bundle_file(target: str) -> Iterator[tuple[Path, str | None]]:
    """Yield the file, or the run's bundle; and, for a run of this data folder, the folder's key."""
    if Path(target).is_dir():
        raise typer.BadParameter(f"{printable(target)} is a folder; give the zip file itself")
    if Path(target).exists():
        yield Path(target), None
        return
    if not re.fullmatch("[0-9a-f]+", target):
        raise typer.BadParameter(f"{printable(target)} is neither a file nor a run's id")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{target}.zip"
        try:
            with connect() as client:
                client.download(api_path("runs", target, "bundle"), path)
                own = client.get(api_path("key"), dict[str, str]) if is_local(client) else {}
        except NotFoundError as error:
            raise typer.BadParameter(error_text(error).removeprefix("bashpar: ")) from None
        yield path, own.get("public_key")


def read_key(given: str) -> str:
    text = Path(given).read_text("utf-8-sig", "replace").strip() if os.path.isfile(given) else given
    try:
        key = str(json.loads(text)["public_key"] if text.startswith("{") else text).lower()
    except (ValueError, KeyError):
        key = ""
    if not re.fullmatch(f"{_HEX_32_BYTES}|[0-9a-f]{{32}}", key):
        problem = (
            f"{printable(given[:80])} is not a public key (64 hex digits), a fingerprint (32), "
            "or a file that holds one"
        )
        raise typer.BadParameter(problem, param_hint="--key")
    return key


async def _make_checks(
    path: Path, trust: Trust, receipts: Path, time_limit_s: float, *, quiet: bool
) -> list[Check]:
    from bashpar.audit.receipts import ReceiptFolder
    from bashpar.offline_audit import audit_file, own_referees
    from bashpar.settings import load_settings

    checks, kept = [], ReceiptFolder(receipts)
    with path.open("rb") as file:
        async with own_referees(load_settings()) as referees:
            async for check in audit_file(file, trust, kept, referees, time_limit_s):
                checks.append(check)
                if not quiet:
                    status = "FAILED" if check.status == "failed" else check.status
                    subject = f"{check.subject}: " if check.subject else ""
                    say(printable(f"{status:9}{check.name:12}{subject}{check.detail}"))
    return checks
