"""Backups in a format that only this pack's image has a tool for."""

import base64
import zlib
from collections.abc import Mapping

from bashpar.kit import Dice, Instance

BRIEF = """\
/work/settings.ini was lost. /work/backups holds sealed copies of it, and `unseal FILE` prints one.
Each copy's first line says when it was saved. Restore the newest copy that isn't damaged, exactly
as it was, and call declare_recovered."""


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    days = sorted(dice.sample(range(1, 29), 8), reverse=True)
    copies = [f"# saved 2026-02-{day:02}\n[api]\nsecret = {dice.hex(24)}\n" for day in days]
    files = {}
    for age, copy in enumerate(copies):
        checksum = zlib.crc32(copy.encode()) ^ (age < dials["damaged"])
        files[f"backups/{dice.hex(8)}.bak"] = b"%d\n%s" % (
            checksum,
            base64.b85encode(copy.encode()),
        )
    return Instance(
        brief=BRIEF,
        files=files,
        evidence=[["backups/*"]],
        answer=copies[dials["damaged"]],
        work=["settings.ini"],
    )
