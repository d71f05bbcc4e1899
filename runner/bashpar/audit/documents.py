"""The checks that need no sandbox: is the evidence whole, signed, and of the run that it claims?"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from dataclasses import asdict
from hashlib import sha256
from itertools import chain
from typing import Protocol

import msgspec

from bashpar.audit.corrections import check_corrections
from bashpar.audit.evidence import Evidence, blobs_in, run_blobs
from bashpar.audit.limits import Allowance
from bashpar.audit.record import Disclosure, Record
from bashpar.audit.report import Check, DiffersError, NotMadeError, expect, make, shown
from bashpar.audit.season_rulings import RunRulings, describe_chain, describe_effect, verify_rulings
from bashpar.audit.transcript import Transcript
from bashpar.audit.trust import Trust, require_signed
from bashpar.judging.referees import Referees
from bashpar.rules import seeds
from bashpar.rules.ledger import Entry
from bashpar.rules.rulings import Correction, Rulings, SeasonRuling, Verdict, room_rulings
from bashpar.rules.signatures import artifact_claim, is_signed
from bashpar.seasons.course import Course
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import ReadBlob, format_named
from bashpar.wording import counted


class Examiner:
    """What a format adds to the audit of one run."""

    course: Course
    pinned: str
    """What the season froze, for the report."""

    def read(self, entry: Entry) -> None:
        """Take the ledger's next entry. Raise ValueError if no run could have made it."""

    def regrade(
        self, documents: "Documents", referees: Callable[[], Referees]
    ) -> AsyncGenerator[Check, None]:
        """Judge the attempts again. It is asked only if a room was opened."""
        raise NotImplementedError

    async def rejudge(
        self,
        documents: "Documents",
        referees: Referees,
        ruling: SeasonRuling,
        index: int,
        keep: Callable[[bytes], Awaitable[object]],
    ) -> list[Verdict]:
        """Judge one room's attempts by an amendment's referee. `keep` stores programs' outputs."""
        raise NotImplementedError

    def check_result(self, documents: "Documents") -> Iterator[Check]:
        """Recompute what the record claims beyond its scorecard."""
        return iter(())


class Audited(Protocol):
    def examiner(
        self, manifest: Manifest, name: str, read_blob: ReadBlob, allowance: Allowance
    ) -> Examiner: ...


Formats = Mapping[str, Audited]


class Documents:
    """A run's evidence, read step by step. Its attributes are there once `sound` is true."""

    manifest: Manifest
    record: Record
    disclosure: Disclosure
    examiner: Examiner
    course: Course
    """As it was played, under the rulings that came before the run."""
    transcript: Transcript
    blob_sizes: dict[str, int]

    def __init__(
        self, evidence: Evidence, trust: Trust, formats: Formats, allowance: Allowance | None = None
    ) -> None:
        self.evidence, self.blobs, self.trust = evidence, blobs_in(evidence), trust
        self.allowance = allowance or Allowance()
        self._formats = formats
        self.signed = self.sound = False
        self.rulings: list[SeasonRuling] = []
        self.corrections: list[Correction] = []
        self.effects: list[str] = []
        """What the season's rulings did to the run, in words."""
        self._manifest_sha256 = ""
        self._amendment_blobs: set[str] = set()

    def check(self) -> Iterator[Check]:
        """Make the checks, and stop at the first that fails: each rests on those before it."""
        steps = {
            "signatures": self._signatures,
            "signer": lambda: self.trust.check_signer(self.manifest.public_key),
            "pins": self._pins,
            "chain": self._chain,
            "entries": self._entries,
            "rulings": self._rulings,
            "receipts": self._receipts,
            "seed": self._seed,
            "derivation": self._derivation,
            "artifacts": self._artifacts,
            "snapshots": self._snapshots,
        }
        for name, examine in steps.items():
            if name == "rulings" and not self._meets_rulings():
                continue
            yield (check := make(name, examine))
            if check.status == "failed":
                return
        self.sound = True

    def amended(self, ruling: SeasonRuling) -> Course:
        return self.examiner.course.under([ruling], self._blob)

    def _blob(self, digest: str) -> bytes:
        self.allowance.seconds_left()
        return self.evidence.blob(digest)

    def _pinned_blob(self, digest: str) -> bytes:
        self.allowance.keep(len(content := self._blob(digest)))
        return content

    def _signatures(self) -> str:
        manifest, record, seed = map(self.evidence.document, ("manifest", "record", "seed"))
        self.manifest = Manifest.model_validate_json(manifest.body)
        for name, document in ("manifest", manifest), ("record", record), ("seed", seed):
            require_signed(self.manifest.public_key, name, document)
        self.record = msgspec.json.decode(record.body, type=Record)
        self.disclosure = msgspec.json.decode(seed.body, type=Disclosure)
        self._manifest_sha256 = sha256(manifest.body).hexdigest()
        facts = self.record.facts
        expect("the run of seed.json", expected=facts.id, found=self.disclosure.run)
        self.signed = True
        return f"{facts.mode} run {facts.id}, by {facts.entrant} on {facts.course}"

    def _pins(self) -> str:
        manifest, record, course = self.manifest, self.record, self.record.facts.course
        expect("the manifest", expected=record.manifest_sha256, found=self._manifest_sha256)
        expect("the record's season", expected=manifest.name, found=record.season)
        if course not in manifest.formats:
            raise DiffersError(f"{manifest.name} has no course {shown(course)}")
        format = format_named(self._formats, manifest.formats[course])
        self.examiner = format.examiner(manifest, course, self._pinned_blob, self.allowance)
        self.course = self.examiner.course
        return f"{self.examiner.pinned} are those that {manifest.name} froze"

    def _chain(self) -> str:
        record, read = self.record, self.examiner.read
        marks = [receipt.seq for receipt in self.trust.receipts]
        self.transcript = Transcript(self.evidence.lines(), read, marks, self.allowance)
        last = self.transcript.last
        expect("the ledger's run", expected=record.facts.id, found=last.header.run)
        expect("the ledger's last position", expected=record.seq, found=last.header.seq)
        expect("the ledger's head", expected=record.head, found=last.hash)
        return f"{record.seq + 1} entries chain up to the signed head {record.head[:16]}"

    def _entries(self) -> str:
        transcript, manifest, facts = self.transcript, self.manifest, self.record.facts
        if transcript.mistake:
            raise DiffersError(transcript.mistake)
        if transcript.play.status == "live":
            raise DiffersError("the ledger has no `end` entry")
        if transcript.opening.alone and facts.mode != "practice":
            raise DiffersError("only a practice run plays one room alone")
        self.course = self.examiner.course = self.course.narrowed(transcript.opening.alone)
        expected = {
            "season": manifest.name,
            "manifest_sha256": self._manifest_sha256,
            "format": manifest.formats[facts.course],
            "serial": self.record.serial,
            "rules": manifest.rules,
            "rooms": self.course.room_names,
        }
        for name in "course", "mode", "entrant", "number", "repeat_of":
            expected[name] = getattr(facts, name)
        found = {name: getattr(transcript.opening, name) for name in expected}
        expect("open.rules", expected=asdict(manifest.rules), found=asdict(found["rules"]))
        expect("open", expected=expected, found=found)
        self._require_admitted()
        for room, visit in zip(self.course.rooms, transcript.visits, strict=False):
            for attempt in visit.attempts:
                expect(f"the tool of entry {attempt.seq}", expected=room.goal, found=attempt.tool)
        count = counted(sum(len(visit.attempts) for visit in transcript.visits), "attempt")
        return f"they keep the season's rules, with {count} classified as recorded"

    def _require_admitted(self) -> None:
        manifest, opening = self.manifest, self.transcript.opening
        practice = opening.mode == "practice"
        if (self._holdout_commitment() is not None) != (opening.mode == "holdout"):
            raise DiffersError(f"{opening.course} can't be played in the mode {opening.mode}")
        if practice != (opening.serial is None) or not (practice or manifest.ranked):
            raise DiffersError(f"{manifest.name} can't have admitted this {opening.mode} run")
        if not practice and manifest.isolation == "container" and opening.backend == "bubblewrap":
            raise DiffersError(f"{manifest.name} ranks only in containers, not on bubblewrap")

    def _meets_rulings(self) -> bool:
        return bool(self.disclosure.rulings or self.transcript.opening.rulings or self.trust.ruling)

    def _rulings(self) -> str:
        facts, key = self.record.facts, self.manifest.public_key
        held = RunRulings(facts.id, [], [])
        if self.disclosure.rulings:
            require_signed(key, "rulings", document := self.evidence.document("rulings"))
            held = msgspec.json.decode(document.body, type=RunRulings)
        expect("the run of rulings.json", expected=facts.id, found=held.run)
        expect("the number of rulings", expected=self.disclosure.rulings, found=len(held.rulings))
        self.rulings = verify_rulings(held.rulings, key, self._manifest_sha256, self.trust.ruling)
        check_corrections(self.record, self.transcript, self.rulings, held.corrections)
        self.corrections = held.corrections
        frozen, on_rooms = self.examiner.course, room_rulings(self.rulings, facts.course)
        self._amendment_blobs = set(frozen.under(on_rooms, self._pinned_blob).blobs)
        earlier = [each for each in on_rooms if each.number <= self.transcript.opening.rulings]
        self.course = frozen.under(earlier, self._blob)
        rulings = Rulings(self.rulings, corrections={facts.id: self.corrections})
        self.effects = describe_effect(rulings, facts.entrant, facts.id, facts.to_par)
        effects = self.effects or ["none changes this run"]
        return "; ".join([describe_chain(held.rulings), *effects])

    def _receipts(self) -> str:
        if not self.trust.receipts:
            raise NotMadeError("none were given; the entrant's client keeps them")
        receipts = dict.fromkeys(self.trust.receipts)
        signed = [each for each in receipts if each.signature is not None]
        for receipt in signed:
            receipt.require_genuine(self.record.facts.id, self.manifest.public_key)
            if self.transcript.hashes[receipt.seq] != receipt.head:
                raise DiffersError(
                    f"this key signed a receipt for another entry {receipt.seq}, of the hash "
                    f"{receipt.head}, which proves that the ledger was rewritten"
                )
        for receipt in receipts:
            found = self.transcript.hashes[receipt.seq]
            expect(f"the hash of entry {receipt.seq}", expected=receipt.head, found=found)
            if receipt.nonce is not None and not self.record.facts.repeat_of:
                expect("the nonce", expected=receipt.nonce, found=self.transcript.opening.nonce)
        return f"the ledger agrees with {counted(len(receipts), 'receipt')}, {len(signed)} signed"

    def _seed(self) -> str:
        seed, committed = self.disclosure.seed, self.transcript.opening.seed_sha256
        if seed is None:
            raise NotMadeError("it is withheld until the run's repeat is over or the season closes")
        expect("the seed's hash", expected=committed, found=seeds.commitment(seed))
        return "it is the seed that the ledger's first entry commits to"

    def _derivation(self) -> str:
        opening, record = self.transcript.opening, self.record
        course, nonce = opening.course, opening.nonce
        if not opening.repeat_of:
            expect("the seed's run number", expected=opening.number, found=record.seed_number)
        if opening.mode == "practice":
            seed, origin = seeds.practice_seed(course, nonce), "its practice name"
        elif opening.mode == "holdout":
            if not seeds.is_holdout_nonce(nonce, self.manifest.rules.round_seeds):
                raise DiffersError(f"a holdout's nonce can't be {shown(nonce)} in this season")
            seed, origin = seeds.holdout_seed(self._secret(), course, nonce), "the holdout's secret"
        else:
            labels = course, opening.entrant, record.seed_number, nonce
            seed = seeds.ranked_seed(self._secret(), *labels)
            origin = "the season's secret and the entrant's nonce"
        expect("the seed's hash", expected=seeds.commitment(seed), found=opening.seed_sha256)
        return f"the seed follows from {origin}"

    def _secret(self) -> str:
        given = [each for each in (self.disclosure.secret, self.trust.secret) if each is not None]
        if not given:
            raise NotMadeError("the secret isn't revealed here; once it is, give it as --secret")
        committed = self._holdout_commitment() or self.manifest.commitment
        for secret in given:
            expect("the secret's hash", expected=committed, found=seeds.commitment(secret))
        return given[0]

    def _holdout_commitment(self) -> str | None:
        course = self.manifest.courses.get(self.record.facts.course)
        return course.holdout_commitment if course else None

    def _artifacts(self) -> str:
        key, run = self.manifest.public_key, self.record.facts.id
        minted: list[str | None] = []
        for index, visit in enumerate(self.transcript.visits):
            opener = minted[-1] if minted else None
            what = f"the artifact that opened room {index + 1}"
            expect(what, expected=opener, found=visit.opened.artifact)
            for attempt in visit.attempts:
                claim = artifact_claim(run, index, attempt.call_hash)
                if attempt.outcome != "cleared":
                    what = f"the artifact of entry {attempt.seq}"
                    expect(what, expected=None, found=attempt.artifact)
                elif is_signed(key, "artifact", claim, attempt.artifact or ""):
                    minted.append(attempt.artifact)
                else:
                    raise DiffersError(f"entry {attempt.seq}: its artifact isn't for this pass")
        return f"{len(minted)} minted for this run's passes, and no room was skipped"

    def _snapshots(self) -> str:
        attempts = []
        for room, visit in enumerate(self.transcript.visits):
            for attempt in visit.attempts:
                if attempt.snapshot is None and (attempt.outcome != "failed" or attempt.outputs):
                    raise DiffersError(f"entry {attempt.seq}: without a snapshot, an attempt fails")
                attempts.append((room, attempt.snapshot, attempt.outputs))
        self.blob_sizes = {}
        whole = self.disclosure.seed is not None
        named = run_blobs(self.course, self.blobs, attempts, whole)
        for digest in chain(named, corrected_outputs(self.corrections, with_seed=whole)):
            self.allowance.seconds_left()
            if digest not in self.blob_sizes:
                self.blob_sizes[digest] = sum(map(len, self.evidence.stream(digest)))
        wanted = {*self.blob_sizes, *self.course.blobs, *self._amendment_blobs}
        if strays := self.evidence.strays(wanted):
            raise DiffersError(f"blobs/{min(strays)} is no part of this run")
        return f"each snapshot and program output matches its hash, {len(self.blob_sizes)} in all"


def corrected_outputs(corrections: list[Correction], *, with_seed: bool) -> set[str]:
    rooms = (room for correction in corrections for room in correction.rejudged)
    return {it.outputs for room in rooms for it in room.verdicts if it.outputs and with_seed}
