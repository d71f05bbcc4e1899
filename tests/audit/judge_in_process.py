"""Audit a bundle of the shipped rooms with this very interpreter as the referees' sandbox."""

import asyncio
import sys

from bashpar.audit.trust import Trust
from bashpar.judging.referees import Referees
from bashpar.kit import worker
from bashpar.kit.packing import pack, unpack
from bashpar.offline_audit import audit_file, own_referees
from bashpar.settings import Settings


class InProcess(Referees):
    async def call(self, code, function, head, parts=(), *, steady=True, files=None):
        return unpack(getattr(worker, function)(pack(head, parts)))


async def main(path):
    async with own_referees(Settings(sandbox="bubblewrap")) as referees:
        here = InProcess(referees().sandboxes)
        with open(path, "rb") as file:
            async for check in audit_file(file, Trust(), {}, lambda: here):
                print(check.status, check)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
