"""What the audit of a run adds for a world task: its result follows from the judge's samples."""

from collections.abc import Iterator
from functools import partial

import msgspec

from bashpar.audit.documents import Documents, Examiner
from bashpar.audit.limits import Allowance
from bashpar.audit.report import Check, DiffersError, expect, make
from bashpar.formats.worlds.judge.sampler import SAMPLE_KIND
from bashpar.rules.ledger import Entry
from bashpar.rules.samples import Sample
from bashpar.rules.world_result import Tally
from bashpar.seasons.course import Course, Timing
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import ReadBlob


class TaskExaminer(Examiner):
    course, pinned = Course(timing=Timing(None, None)), "the task and its rules"

    def __init__(
        self, manifest: Manifest, name: str, read_blob: ReadBlob, allowance: Allowance
    ) -> None:
        self._rules = manifest.tasks[name].rules
        self._tally: Tally | None = None

    def read(self, entry: Entry) -> None:
        if entry.header.kind != SAMPLE_KIND:
            return
        if self._tally is None:
            self._tally = Tally(self._rules, entry.data(Sample))
        else:
            self._tally.add(entry.data(Sample))

    def check_result(self, documents: Documents) -> Iterator[Check]:
        yield make("samples", partial(self._samples, documents))

    def _samples(self, documents: Documents) -> str:
        status, recorded = documents.transcript.play.status, documents.record.result
        result = self._tally and self._tally.result()
        recomputed = result and msgspec.json.decode(msgspec.json.encode(result))
        if status != "void" or recorded is not None:
            expect("result", expected=recomputed, found=recorded)
        if status == "cleared" and not (result and result.met):
            raise DiffersError("the run is recorded as cleared, but no sample meets the goal")
        if status == "died" and not (result and result.end == "died"):
            raise DiffersError("the run is recorded as ended by a death that no sample shows")
        return "the judge's samples give the recorded result"
