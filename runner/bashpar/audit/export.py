"""The audit of a season's export: every run, that none is left out, and every board."""

import asyncio
import hashlib
import os
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import msgspec

from bashpar.audit.archive import Archive
from bashpar.audit.bundle import Bundle, BundleAuditor
from bashpar.audit.index import Index, Listed, open_boards, plain, sealed_courses
from bashpar.audit.limits import Allowance
from bashpar.audit.ordering import in_order
from bashpar.audit.quota import check_quota
from bashpar.audit.record import Disclosure, Record
from bashpar.audit.report import Check, DiffersError, NotMadeError, expect, failures, make
from bashpar.audit.rounds import check_rounds
from bashpar.audit.season_rulings import RunRulings, describe_chain, describe_effect, verify_rulings
from bashpar.audit.trust import Receipt, Trust, require_signed
from bashpar.errors import BashparError
from bashpar.rules.boards import BoardName, rank
from bashpar.rules.entries import Opening
from bashpar.rules.ledger import verify_chain
from bashpar.rules.rounds import latest_round
from bashpar.rules.rulings import NO_RULINGS, Rulings
from bashpar.rules.seeds import commitment
from bashpar.rules.standings import standings
from bashpar.seasons.manifest import Manifest
from bashpar.wording import counted

INDEX = "index.json"

_RUNS_AT_ONCE = min(2 * (os.cpu_count() or 1), 16)
_SAID_ONCE = ("signer", "receipts", "derivation")
"""Why these can't be made is said of the whole export, and not of each run."""
_LIMITS = {
    r"manifest\.json": 16 << 20,
    r"index\.json": 256 << 20,
    r"(manifest|index)\.sig": 1 << 10,
    r"(bundles|images)/": 0,
    r"bundles/[0-9]+-[0-9a-f]+\.zip": 64 << 30,
    r"images/[0-9a-f]{64}\.tar": 64 << 30,
}


def bundles_in(archive: Archive) -> dict[str, str]:
    """Return the path of each run's bundle in an export, by the run's id."""
    archive.vet(_LIMITS)
    paths = sorted(name for name in archive.names if name.startswith("bundles/"))
    return {path.removesuffix(".zip").rpartition("-")[2]: path for path in paths}


class ExportAudit:
    """`receipts` are the auditor's own, by run; those of other seasons are passed over."""

    manifest: Manifest
    index: Index

    def __init__(
        self,
        archive: Archive,
        trust: Trust,
        receipts: Mapping[str, Sequence[Receipt]],
        auditor: BundleAuditor,
    ) -> None:
        self._archive, self._trust = archive, trust
        self._receipts, self._auditor = receipts, auditor
        self._seeds: dict[str, tuple[str, int]] = {}
        self._nonces: dict[str, str] = {}
        self._rechecked: set[str] = set()
        self._rulings = NO_RULINGS

    async def check(self) -> AsyncIterator[Check]:
        steps = {
            "archive": self._vet,
            "signatures": self._signatures,
            "signer": lambda: self._trust.check_signer(self.manifest.public_key),
            "secrets": self._secrets,
            "index": self._gapless,
            "rulings": self._chain_of_rulings,
            "files": self._files,
            "receipts": self._own_runs,
            "repeats": self._repeats,
        }
        for name, examine in steps.items():
            if name == "rulings" and not (self.index.rulings or self._trust.ruling):
                continue
            yield (check := make(name, examine))
            if check.status == "failed":
                return
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder) / "member"
            for name in sorted(each for each in self.index.files if each.startswith("images/")):
                yield await self._load_image(name, scratch)
            jobs = (partial(self._audit_run, each, Path(folder)) for each in self.index.runs)
            audits = in_order(jobs, Allowance(), at_once=_RUNS_AT_ONCE, ahead=2 * _RUNS_AT_ONCE)
            async with aclosing(audits):
                async for audited in audits:
                    for check in self._sum_up(*audited):
                        yield check
                    audited[1].unlink(missing_ok=True)
        # The first release's exports, all of scorer 1, name no heats, and keep the audit they had.
        if self.index.heats is not None or self.manifest.rules.scorer > 1:
            yield make("quota", self._quota)
        for course in sorted(filter(self.manifest.plays_rounds, self.index.opened)):
            yield (check := make("rounds", partial(self._rounds, course), course))
            if check.status == "failed":
                return
        yield make("boards", self._same_boards)
        for course, board in open_boards(self.manifest, self.index.opened):
            yield make("board", partial(self._board, course, board), f"{course}/{board}")
        for course in sorted(self._sealed):
            yield Check("board", "not made", "the holdout is sealed", f"{course}/holdout")

    @property
    def _sealed(self) -> set[str]:
        return sealed_courses(self.manifest, self.index.opened)

    def _vet(self) -> str:
        self._archive.vet(_LIMITS)
        return f"{len(self._archive.names)} plain files, within their limits"

    def _signatures(self) -> str:
        manifest, index = self._archive.document("manifest"), self._archive.document("index")
        self.manifest = Manifest.model_validate_json(manifest.body)
        require_signed(self.manifest.public_key, "manifest", manifest)
        require_signed(self.manifest.public_key, "index", index)
        self.index = msgspec.json.decode(index.body, type=Index)
        found = hashlib.sha256(manifest.body).hexdigest()
        expect("the manifest", expected=self.index.manifest_sha256, found=found)
        expect("the index's season", expected=self.manifest.name, found=self.index.season)
        return f"the manifest and index of {self.manifest.name}"

    def _secrets(self) -> str:
        manifest = self.manifest
        for course, secret in self.index.secrets.items():
            committed = (
                manifest.courses[course].holdout_commitment if course else manifest.commitment
            )
            what = f"the hash of the secret of {course or manifest.name}"
            expect(what, expected=committed, found=commitment(secret))
        if "" not in self.index.secrets:
            raise NotMadeError("the season isn't closed, so its boards may still change")
        return "the revealed secrets are those that the manifest commits to"

    def _gapless(self) -> str:
        numbers: Counter[str] = Counter()
        for serial, listed in enumerate(self.index.runs, start=1):
            facts = listed.facts
            numbers[facts.entrant] += 1
            if listed.serial != serial:
                raise DiffersError(f"run {serial} is left out; run {listed.serial} is in its place")
            if facts.number != numbers[facts.entrant]:
                raise DiffersError(f"{facts.entrant}'s run {numbers[facts.entrant]} is left out")
            if facts.mode == "practice" or (
                facts.course in self._sealed and facts.mode != "holdout"
            ):
                raise DiffersError(f"run {facts.id} can't be listed in the mode {facts.mode}")
            secret = facts.course if facts.mode == "holdout" else ""
            if facts.publication != "published" and secret in self.index.secrets:
                raise DiffersError(f"run {facts.id} is unpublished, yet its secret is revealed")
        if len({listed.facts.id for listed in self.index.runs}) < len(self.index.runs):
            raise DiffersError("a run is listed twice")
        runs, entrants = counted(len(self.index.runs), "run"), counted(len(numbers), "entrant")
        return f"{runs} by {entrants}, numbered without a gap"

    def _chain_of_rulings(self) -> str:
        index, key = self.index, self.manifest.public_key
        self._rulings = Rulings(
            verify_rulings(index.rulings, key, index.manifest_sha256, self._trust.ruling),
            {each.facts.id: each.opened_under for each in index.runs},
            {each.facts.id: each.corrections for each in index.runs},
        )
        counts = [each.opened_under for each in index.runs]
        if counts != sorted(counts):
            raise DiffersError("a run opened under fewer rulings than one before it")
        for listed in index.runs:
            if listed.corrections and not listed.facts.correctable:
                raise DiffersError(f"run {listed.facts.id} has no score for a ruling to correct")
        return describe_chain(index.rulings)

    def _files(self) -> str:
        files = self.index.files
        bundles = {each.path for each in self.index.runs if self._has_bundle(each)}
        if missing := (bundles - files.keys()) | (files.keys() - self._archive.names):
            raise DiffersError(f"{min(missing)} is left out")
        images = {name for name in files if name.startswith("images/")}
        documents = {"manifest.json", "manifest.sig", INDEX, "index.sig"}
        if strays := self._archive.names - bundles - images - documents:
            raise DiffersError(f"{min(strays)} is not in the index")
        for name, committed in files.items():
            digest = hashlib.sha256()
            for chunk in self._archive.chunks(name):
                digest.update(chunk)
            expect(f"the hash of {name}", expected=committed, found=digest.hexdigest())
        found = f"{counted(len(bundles), 'bundle')} and {counted(len(images), 'image')}"
        return f"{found} are those that the index names"

    def _own_runs(self) -> str:
        own = {
            run: each
            for run, receipts in self._receipts.items()
            for each in sorted(receipts, key=lambda each: each.signature is not None)
            if each.manifest_sha256 == self.index.manifest_sha256 and each.mode in (None, "ranked")
        }
        if not own:
            raise NotMadeError("you hold none for a ranked run of this season")
        ranked = {each.facts.id for each in self.index.runs if each.facts.mode == "ranked"}
        if missing := own.keys() - ranked:
            run, held = min(missing), "receipts"
            if own[run].signature is not None:
                own[run].require_genuine(run, self.manifest.public_key)
                held = "a receipt that this key signed"
            problem = f"you hold {held} for run {run}, which is left out"
            if "" not in self.index.secrets:
                raise NotMadeError(f"{problem}; in an open season, it may be newer than the export")
            raise DiffersError(problem)
        return f"each run that you hold receipts for is listed, {len(own)} in all"

    def _repeats(self) -> str:
        runs = {listed.facts.id: listed.facts for listed in self.index.runs}
        repeated = set()
        for run in runs.values():
            if run.repeat_of is None:
                continue
            first = runs.get(run.repeat_of)
            played = first and (first.entrant, first.course, first.mode, first.repeat_of)
            if not first or played != (run.entrant, run.course, run.mode, None):
                raise DiffersError(f"run {run.id} repeats no first run of {run.entrant}'s")
            if not run.void and first.id in repeated:
                raise DiffersError(f"run {first.id} was repeated twice")
            if not run.void:
                repeated.add(first.id)
        return "every repeat is of its entrant's own run, and no run has two"

    def _has_bundle(self, listed: Listed) -> bool:
        return listed.facts.publication != "pending" and listed.facts.course not in self._sealed

    async def _load_image(self, name: str, scratch: Path) -> Check:
        pin = f"sha256:{Path(name).stem}"
        try:
            backend = self._auditor.referees().sandboxes.backend
            if not await backend.has_image(pin):
                await asyncio.to_thread(self._unpack, name, scratch)
                await backend.load_image(scratch)
            if not await backend.has_image(pin):
                return Check("image", "not made", "it has another id on this engine", pin[:19])
        except BashparError as error:
            return Check("image", "not made", str(error), pin[:19])
        return Check("image", "passed", "the engine has it, for re-runs", pin[:19])

    async def _audit_run(self, listed: Listed, folder: Path) -> tuple[Listed, Path, list[Check]]:
        """Return the run, its unpacked bundle and its checks, which are none off the boards."""
        facts, scratch = listed.facts, folder / str(listed.serial)
        if facts.course in self._sealed or facts.publication != "published":
            return listed, scratch, []
        await asyncio.to_thread(self._unpack, listed.path, scratch)
        secret = self.index.secrets.get(facts.course if facts.mode == "holdout" else "")
        given = self._trust.secret if facts.mode == "ranked" else None
        trust = Trust(self._trust.key, given or secret, self._receipts.get(facts.id, ()))
        with scratch.open("rb") as file:
            return listed, scratch, [check async for check in self._auditor.check(file, trust)]

    def _sum_up(self, listed: Listed, bundle: Path, checks: list[Check]) -> Iterator[Check]:
        """Call it in the index's order, since a repeat is compared with its first run."""
        facts = listed.facts
        subject = f"{listed.serial}, {facts.id} by {facts.entrant}"
        if not checks:
            state = "sealed" if facts.course in self._sealed else facts.publication
            yield Check("run", "not made", f"it is {state}, and on no open board", subject)
            return
        if failed := failures(checks):
            yield Check("run", "failed", str(failed[0]), subject)
            return
        if checks[-1].name == "re-grade":
            # It ran over a limit before even its documents were read.
            yield replace(checks[-1], subject=subject)
            return
        with bundle.open("rb") as file:
            yield make("run", lambda: self._as_listed(listed, Bundle(file), checks), subject)
        unmade = {
            check.name: check
            for check in checks
            if check.status == "not made" and check.name not in _SAID_ONCE
        }
        for check in unmade.values():
            yield replace(check, subject=subject, room=None, recorded=None)

    def _as_listed(self, listed: Listed, bundle: Bundle, checks: list[Check]) -> str:
        record = msgspec.json.decode(bundle.document("record").body, type=Record)
        # An entrant may report their own token count after the record is signed. It never ranks.
        signed = replace(record.facts, reported_tokens=listed.facts.reported_tokens)
        expect("the index's facts", expected=asdict(signed), found=asdict(listed.facts))
        expect("the index's serial", expected=record.serial, found=listed.serial)
        expect("the index's head", expected=record.head, found=listed.head)
        committed = self.index.manifest_sha256
        expect("the run's manifest", expected=committed, found=record.manifest_sha256)
        self._require_same_rulings(listed, bundle)
        if any(each.decision == "recheck" for each in record.rulings):
            self._rechecked.add(signed.id)
        if not signed.void:
            opening = next(verify_chain(bundle.lines())).data(Opening)
            expect("the index's opened_under", expected=opening.rulings, found=listed.opened_under)
            heat = (self.index.heats or {}).get(signed.id)
            if heat is not None and not (opening.agent and opening.nonce == heat):
                raise DiffersError("it is listed in a heat, but lacks its nonce or a hosted agent")
            self._nonces[signed.id] = opening.nonce
            self._seeds[signed.id] = seed = opening.seed_sha256, record.seed_number
            first = self._seeds.get(signed.repeat_of or "", seed)
            expect("the repeat's seed", expected=first, found=seed)
        made = sum(check.status == "passed" for check in checks)
        rulings = "".join(f"; ruled {each.decision}: {each.reason}" for each in record.rulings)
        effects = describe_effect(self._rulings, signed.entrant, signed.id, signed.to_par)
        total = "" if signed.to_par is None else f", {signed.to_par:+d} to par"
        total += " as recorded" if effects else ""
        return "; ".join([f"{signed.status}{total}", *effects, f"{made} checks passed{rulings}"])

    def _require_same_rulings(self, listed: Listed, bundle: Bundle) -> None:
        held = RunRulings(listed.facts.id, [], [])
        if msgspec.json.decode(bundle.document("seed").body, type=Disclosure).rulings:
            held = msgspec.json.decode(bundle.document("rulings").body, type=RunRulings)
        if held.rulings != self.index.rulings:
            raise DiffersError("its bundle and the index don't hold the same rulings")
        if held.corrections != listed.corrections:
            raise DiffersError("its bundle and the index don't hold the same corrections")

    def _unpack(self, name: str, scratch: Path) -> None:
        with scratch.open("wb") as file:
            file.writelines(self._archive.chunks(name))

    def _quota(self) -> str:
        return check_quota(self.index, self.manifest.rules, self._rulings.chain, self._rechecked)

    def _rounds(self, course: str) -> str:
        runs = [each.facts for each in self.index.runs if each.facts.course == course]
        schedules, retired = self.index.rounds.get(course, []), course in self.index.secrets
        return check_rounds(schedules, runs, self._nonces, retired=retired)

    def _same_boards(self) -> str:
        boards = sorted("/".join(each) for each in open_boards(self.manifest, self.index.opened))
        expect("the boards", expected=boards, found=sorted(self.index.boards))
        return f"the index holds each open board, {len(boards)} in all"

    def _board(self, course: str, board: BoardName) -> str:
        facts, rules = [each.facts for each in self.index.runs], self.manifest.rules
        if self.manifest.plays_rounds(course):
            schedules = self.index.rounds.get(course, [])
            rows = plain(latest_round(schedules, facts, rules, self._rulings)[1])
        else:
            rows = plain(rank(board, standings(facts, course, rules, self._rulings)))
        expect("rows", expected=rows, found=self.index.boards.get(f"{course}/{board}"))
        return f"the runs give its {counted(len(rows), 'row')}"
