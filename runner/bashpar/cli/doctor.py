"""`bashpar doctor`"""

import asyncio
import textwrap

import typer

from bashpar.cli.options import AsJson
from bashpar.cli.output import print_json, say
from bashpar.doctor import Finding, examine
from bashpar.settings import load_settings

_INDENT = " " * 22


def doctor(as_json: AsJson = False) -> None:
    """Say what works on this machine, and how to mend what doesn't. Exit 1 if something is broken.

    The first time on Docker it builds the sandbox image, which takes a moment.
    """
    findings = asyncio.run(_collect(quiet=as_json))
    is_well = all(finding.status != "broken" for finding in findings)
    if as_json:
        print_json({"ok": is_well, "checks": findings})
    raise typer.Exit(0 if is_well else 1)


async def _collect(*, quiet: bool) -> list[Finding]:
    findings = []
    async for finding in examine(load_settings()):
        findings.append(finding)
        if not quiet:
            text = finding.detail + (f"\nfix: {finding.fix}" if finding.fix else "")
            say(f"{finding.status:9}{finding.check:13}{textwrap.indent(text, _INDENT).lstrip()}")
    return findings
