"""What the audit of a run adds for seeded rooms."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from bashpar.audit.documents import Documents, Examiner
from bashpar.audit.limits import Allowance
from bashpar.audit.report import Check
from bashpar.formats.courses.instrument_checks import Reading
from bashpar.formats.courses.pins import read_untrusted
from bashpar.formats.courses.regrade import regrade
from bashpar.formats.courses.rejudge import check_amendments, rejudge
from bashpar.judging.referees import Referees
from bashpar.rules.entries import Answered, Called
from bashpar.rules.ledger import Entry
from bashpar.rules.play import ANSWERS
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import ReadBlob

_NO_INSTRUMENT = ("bash", "read_file", "write_file", None)


class CourseExaminer(Examiner):
    rejudge = staticmethod(rejudge)

    def __init__(
        self, manifest: Manifest, name: str, read_blob: ReadBlob, allowance: Allowance
    ) -> None:
        self.course = read_untrusted(manifest, name, read_blob)
        self.pinned = f"the rooms and {len(self.course.sources)} source files"
        self._allowance, self._rooms_opened = allowance, 0
        self._questions: dict[int, Entry] = {}
        self._readings: defaultdict[int, list[Reading]] = defaultdict(list)

    def read(self, entry: Entry) -> None:
        kind, meta = entry.header.kind, entry.header.meta
        if kind == "call" and not meta["goal"] and meta.get("tool") not in _NO_INSTRUMENT:
            self._allowance.keep(len(entry.payload or b""))
            self._questions[entry.header.seq] = entry
        elif kind in ANSWERS and meta["call"] in self._questions:
            self._keep_reading(self._questions.pop(meta["call"]), entry)
        elif kind == "room":
            self._rooms_opened += 1
        elif kind == "sample":
            raise ValueError("only a world task has samples")

    async def regrade(
        self, documents: Documents, referees: Callable[[], Referees]
    ) -> AsyncGenerator[Check, None]:
        played = regrade(documents, self._readings, referees)
        for checks in played, check_amendments(documents, referees):
            async with aclosing(checks):
                async for check in checks:
                    yield check

    def _keep_reading(self, call: Entry, answer: Entry) -> None:
        header, output = answer.header, answer.data(Answered).output
        # A call that was refused, or cut off by the run's end, told nothing and spent nothing.
        if header.kind == "refusal" or not output:
            self._allowance.keep(-len(call.payload or b""))
            return
        self._allowance.keep(len(output))
        called, room = call.data(Called), call.header.meta["room"]
        if room not in range(self._rooms_opened):
            raise ValueError("its call was made in no room")
        self._readings[room].append(
            Reading(call.header.seq, header.seq, called.tool, called.args, output, header.meta)
        )
