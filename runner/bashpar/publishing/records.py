"""A finished run's signed record and evidence, in the server's store. Everything here blocks."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import msgspec
from sqlmodel import Session

from bashpar.audit.bundle import write_bundle
from bashpar.audit.documents import Documents, Formats, corrected_outputs
from bashpar.audit.evidence import blobs_in, run_blobs
from bashpar.audit.record import Disclosure, Record, Ruling, Signed
from bashpar.audit.report import Check, DiffersError
from bashpar.audit.season_rulings import RunRulings, SignedRuling
from bashpar.audit.trust import Trust
from bashpar.errors import BusyError, UnavailableError
from bashpar.league.admission import secret_of
from bashpar.league.ruling_chain import corrections_of, signed_chain
from bashpar.league.run_queries import get_run
from bashpar.league.seasons import Seasons
from bashpar.rules.entries import Judged
from bashpar.rules.facts import RunFacts
from bashpar.rules.rulings import correct, room_rulings
from bashpar.rules.signatures import Signer
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.tables.audit import AuditRow
from bashpar.store.tables.core import RunRow


def audit_row(session: Session, run_id: str) -> AuditRow:
    return session.get(AuditRow, run_id) or AuditRow(run=run_id)


def rulings_of(audit: AuditRow) -> list[Ruling]:
    return msgspec.convert(audit.rulings, list[Ruling])


@dataclass(frozen=True)
class Records:
    database: Database
    blobs: Blobs
    ledgers: LedgerReader
    seasons: Seasons
    signer: Signer
    formats: Formats

    def rulings(self, run_id: str) -> list[Ruling]:
        return rulings_of(self.database.query(audit_row, run_id))

    def signed(self, run_id: str) -> Signed:
        audit = self.database.query(audit_row, run_id)
        if audit.record is None or audit.signature is None:
            raise BusyError("the run's audit isn't finished; try again")
        return Signed(audit.record, audit.signature)

    def draft(
        self, row: RunRow, rulings: list[Ruling] | None = None, *, lossy: bool = False
    ) -> Documents:
        """Return the evidence as it would be published. Its record is signed, but not stored."""
        facts = replace(row.facts, publication="published")
        with self.database.read() as session:
            rulings = rulings_of(audit_row(session, row.id)) if rulings is None else rulings
            record = self._sign(session, row, rulings, facts)
            # Later rulings change no record, and are followed when the run is published.
            chain = (
                signed_chain(session, row.season)[: row.opened_under] if row.opened_under else []
            )
        on_rooms = room_rulings([each.ruling for each in chain], row.course)
        due = on_rooms if facts.correctable else []
        corrections = correct(row.scorecard, row.opened_under, due, lambda _: ())
        ruled = RunRulings(row.id, chain, corrections)
        trust = Trust(self.signer.public_key, self.database.query(secret_of, row).secret)
        evidence = StoredRun(self, row, record, ruled, with_seed=True, lossy=lossy)
        return Documents(evidence, trust, self.formats)

    def store(self, session: Session, row: RunRow, checks: list[Check]) -> None:
        """Sign and keep the record of a run, in the transaction that publishes or holds it."""
        audit = audit_row(session, row.id)
        record = self._sign(session, row, rulings_of(audit), row.facts)
        audit.record, audit.signature, audit.delay = record.body, record.signature, None
        audit.checks = [asdict(check) for check in checks if check.name != "receipts"]
        session.add(audit)

    def bundle(
        self,
        row: RunRow,
        signed: Signed,
        *,
        with_seed: bool,
        chain: list[SignedRuling] | None = None,
    ) -> Iterator[bytes]:
        """`chain` is the season's rulings from before the row was read; by default, today's."""
        if chain is None:
            with self.database.read() as session:
                chain, row = signed_chain(session, row.season), get_run(session, row.id)
        ruled = RunRulings(row.id, chain, corrections_of(row, len(chain)))
        on_rooms = room_rulings([each.ruling for each in chain], row.course)
        record = msgspec.json.decode(signed.body, type=Record)
        # A run may have been held, or voided, for the very reason that some of it is lost.
        lossy = record.facts.publication == "held" or record.voiding is not None
        course = self.seasons.get(row.season).course_of(row)
        evidence = StoredRun(self, row, signed, ruled, with_seed=with_seed, lossy=lossy)

        def attempts() -> Iterator[tuple[int, str | None, str | None]]:
            room = 0
            for entry in self.ledgers.of_kind(row.id, "verdict"):
                judged = entry.data(Judged)
                yield room, judged.snapshot, judged.outputs
                room += entry.header.meta["outcome"] == "cleared"

        def blobs() -> Iterator[str]:
            digests = set(course.under(on_rooms, self.blobs.get).blobs)
            digests |= corrected_outputs(ruled.corrections, with_seed=with_seed)
            with contextlib.suppress(*[UnavailableError, DiffersError] if lossy else []):
                digests.update(run_blobs(course, blobs_in(evidence), attempts(), with_seed))
            yield from sorted(digests)

        return write_bundle(evidence, blobs(), ruled=bool(chain))

    def _sign(
        self, session: Session, row: RunRow, rulings: list[Ruling], facts: RunFacts
    ) -> Signed:
        first = get_run(session, row.repeat_of) if row.repeat_of else row
        record = Record(
            season=row.season,
            manifest_sha256=self.seasons.get(row.season).manifest_sha256,
            serial=row.serial,
            seed_number=first.number,
            seq=row.seq,
            head=row.head,
            facts=facts,
            card=row.scorecard,
            result=row.result,
            usage=row.usage,
            rulings=rulings,
            signed_at=int(time.time()),
        )
        return Signed.of(self.signer, "record", record)


class StoredRun:
    """If the store fails, it raises UnavailableError; with `lossy`, the check at hand fails."""

    def __init__(
        self,
        records: Records,
        row: RunRow,
        record: Signed,
        ruled: RunRulings,
        *,
        with_seed: bool,
        lossy: bool,
    ) -> None:
        self._records, self._run_id, self._lossy = records, row.id, lossy
        season, secret = records.seasons.get(row.season), records.database.query(secret_of, row)
        revealed = secret.secret if secret.revealed_at and row.mode != "practice" else None
        seed = row.seed if with_seed else None
        disclosure = Disclosure(row.id, seed, revealed, len(ruled.rulings))
        self._documents = {
            "manifest": Signed(season.manifest_bytes, season.signature),
            "record": record,
            "seed": Signed.of(records.signer, "seed", disclosure),
        }
        if ruled.rulings:
            self._documents["rulings"] = Signed.of(records.signer, "rulings", ruled)

    def document(self, name: str) -> Signed:
        return self._documents[name]

    def lines(self) -> Iterator[bytes]:
        with self._reading():
            for entry in self._records.ledgers.entries(self._run_id):
                yield entry.line()

    def blob(self, digest: str) -> bytes:
        with self._reading():
            return self._records.blobs.get(digest, self._run_id)

    def stream(self, digest: str) -> Iterator[bytes]:
        with self._reading():
            yield from self._records.blobs.stream(digest, self._run_id)

    def strays(self, wanted: set[str]) -> set[str]:
        return set()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            raise (DiffersError(str(error)) if self._lossy else error) from None
