"""The check that every answer of an instrument is the pinned code's, and within its budget."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bashpar.audit.report import DiffersError, expect
from bashpar.errors import InvalidError, TooLargeError
from bashpar.formats.courses.instruments import Instruments
from bashpar.judging.referees import RoomError
from bashpar.wording import counted


class UnanswerableError(DiffersError):
    """The pinned code fails on a question, which an entrant can bring about near its limits."""


@dataclass(frozen=True)
class Reading:
    """One answered call of a tool that is neither a shell tool nor the goal."""

    call_seq: int
    seq: int
    tool: str
    args: dict[str, Any]
    output: str
    meta: dict[str, Any]


async def check_readings(
    instruments: Instruments, readings: Sequence[Reading], failed_at: Sequence[int]
) -> str:
    """Ask again, in the ledger's order. `failed_at` has the position of each failed verdict."""
    for reading in readings:
        where = f"entry {reading.seq}"
        if reading.tool not in instruments.budgets:
            raise DiffersError(f"{where}: the room has no instrument {reading.tool[:60]!r}")
        failures = _failures_known(instruments, reading, failed_at)
        try:
            output = await _ask(instruments, reading, failures)
        except RoomError as error:
            raise UnanswerableError(f"{where} gets no answer now: {str(error)[-300:]}") from None
        except (InvalidError, TooLargeError) as error:
            raise DiffersError(f"{where} can't have been answered: {str(error)[-300:]}") from None
        expect(f"the answer in {where}", expected=output, found=reading.output)
        spent = {"instrument": reading.tool, "used": instruments.used[reading.tool]}
        found = {key: reading.meta.get(key) for key in spent}
        expect(f"the meta of {where}", expected=spent, found=found)
    return f"{counted(instruments.used.total(), 'answer')} given again, all within the budget"


def _failures_known(instruments: Instruments, reading: Reading, failed_at: Sequence[int]) -> int:
    """An attempt that failed while the call was under way may or may not have counted."""
    fewest, most = (sum(at < seq for at in failed_at) for seq in (reading.call_seq, reading.seq))
    if fewest == most:
        return most
    reply = json.loads(reading.output)
    before = reply["left"] + (len(reply["answers"]) if "answers" in reply else 1)
    counts = range(fewest, most + 1)
    return next((each for each in counts if instruments.left(reading.tool, each) == before), fewest)


async def _ask(instruments: Instruments, reading: Reading, failures: int) -> str:
    try:
        return await instruments.ask(reading.tool, reading.args, failures)
    except RoomError:
        # It ran once already, so a first failure is more likely the machine's than its own.
        return await instruments.ask(reading.tool, reading.args, failures)
