"""What the audit of a run adds for seeded rooms."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

from bashpar.audit.documents import Documents, Examiner
from bashpar.audit.limits import Allowance
from bashpar.audit.ordering import in_order
from bashpar.audit.report import Check, NotMadeError, make_later
from bashpar.formats.courses.instrument_checks import Reading
from bashpar.formats.courses.pins import read_untrusted, rooms_of
from bashpar.formats.courses.regrade import RoomAgain, fit
from bashpar.formats.courses.rejudge import check_rejudged, rejudge
from bashpar.formats.preserved import require_modest
from bashpar.judging.referees import Referees
from bashpar.rules.entries import Answered, Called
from bashpar.rules.ledger import Entry
from bashpar.rules.play import ANSWERS
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import ReadBlob

_NO_INSTRUMENT = ("bash", "read_file", "write_file", None)
_CHECKS_AT_ONCE = 2
_CHECKS_AHEAD = 32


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
        """Yield the checks in the order of play, and then those of any amendments.

        Raises:
            SandboxUnavailableError: The engine is away.
            NotMadeError: Something else is lacking.
            OverLimitError
        """
        if documents.disclosure.seed is None:
            raise NotMadeError("it needs the seed; fetch the bundle again later")
        require_modest(documents)
        visited = rooms_of(documents.course)[: len(documents.transcript.visits)]
        fitted = await fit(visited, referees().sandboxes.backend)
        again = [RoomAgain(documents, referees(), at, room) for at, room in enumerate(fitted)]
        jobs = (job for at, room in enumerate(again) for job in room.checks(self._readings[at]))
        checks = in_order(jobs, documents.allowance, at_once=_CHECKS_AT_ONCE, ahead=_CHECKS_AHEAD)
        async with aclosing(checks):
            async for check in checks:
                # A verdict may have been checked before its instance was found to be wrong.
                if check and (check.name == "instance" or not again[check.room or 0].wrong):
                    yield check
        for correction in documents.corrections:
            ruling = documents.rulings[correction.ruling - 1]
            for each in correction.rejudged:
                where = f"ruling {ruling.number}, room {each.room + 1} {each.card.name}"
                ran = any(verdict.outputs for verdict in each.verdicts)
                for rerun in (False, True) if ran else (False,):
                    examining = check_rejudged(documents, referees(), ruling, each, rerun)
                    yield replace(await make_later("amendment", examining, where), room=each.room)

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
