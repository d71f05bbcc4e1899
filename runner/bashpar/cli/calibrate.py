"""`bashpar room check --calibrate`"""

import re

import uvloop

from bashpar.cli.output import print_result, progress_bar
from bashpar.errors import InvalidError
from bashpar.formats.courses.calibration import Spread, calibrate
from bashpar.formats.courses.check import standard_levels
from bashpar.formats.courses.pack import RoomSource
from bashpar.judging.referees import RoomError
from bashpar.offline_audit import own_referees
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.sandbox import RefusedError
from bashpar.settings import load_settings
from bashpar.tables import Table

_Setting = tuple[RoomSource, dict[str, int]]


def show_calibration(
    sources: list[RoomSource], settings: list[str], seeds: int, *, named: bool, as_json: bool
) -> None:
    """Rooms without a baseline are left out, unless they were named."""
    lacking = [source.name for source in sources if not source.has_baseline]
    if lacking and (named or len(lacking) == len(sources)):
        fix = "add it, with a function attempt(brief, feedback, ask)"
        raise InvalidError(f"rooms/{lacking[0]}/baseline.py: missing; {fix}")
    plan = [
        (source, source.manifest.settle(dials, origin=source.name))
        for source in sources
        if source.has_baseline
        for dials in [*map(_read_setting, settings)] or standard_levels(source.manifest)
    ]
    spreads = uvloop.run(_play(plan, seeds))
    rows = [
        (
            each.room,
            _worded(each.dials),
            f"{each.cleared} of {each.seeds}",
            f"{each.mean:+.1f} ± {each.deviation:.1f}",
            "  ".join(f"{score:+}×{count}" for score, count in each.scores.items()),
        )
        for each in spreads
    ]
    columns = "room", "dials", "cleared", "mean ± deviation", "to par × seeds"
    print_result(spreads, Table(columns, rows), as_json)


def _read_setting(text: str) -> dict[str, int]:
    found = [re.fullmatch(r"\s*(\w+)=(-?[0-9]{1,18})\s*", part) for part in text.split(",")]
    if not all(found):
        raise InvalidError(f"--dials {text!r}: write NAME=NUMBER, with commas between dials")
    return {each[1]: int(each[2]) for each in found if each}


def _worded(dials: dict[str, int]) -> str:
    return ",".join(f"{name}={value}" for name, value in dials.items())


async def _play(plan: list[_Setting], seeds: int) -> list[Spread]:
    spreads = []
    async with own_referees(load_settings(), "room-check") as referees:
        with progress_bar("calibrating", len(plan) * seeds) as advance:
            for source, dials in plan:
                try:
                    spreads.append(await calibrate(referees(), source, dials, seeds, advance))
                except (RoomError, RefusedError, SandboxWreckedError) as error:
                    raise InvalidError(f"{source.name} at {_worded(dials)}: {error}") from None
    return spreads
