"""A finished run's evidence, read from the server's store. Everything here blocks."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import msgspec
from sqlmodel import Session

from bashpar.audit.record import Disclosure, Record, Ruling, Signed
from bashpar.audit.report import DiffersError
from bashpar.errors import UnavailableError
from bashpar.league.facts import facts_of
from bashpar.rules.facts import Publication
from bashpar.runs.core import Core
from bashpar.store.tables.core import RunRow, SecretRow
from bashpar.wire import Scorecard

T = TypeVar("T")

_SLICE_S = 0.0003


def in_slices(items: Iterable[T]) -> Iterator[T]:
    """Hand the GIL back often. Left alone, a busy thread makes every live call wait 5 ms for it."""
    rest_at = time.perf_counter() + _SLICE_S
    for item in items:
        yield item
        if time.perf_counter() > rest_at:
            time.sleep(_SLICE_S)
            rest_at = time.perf_counter() + _SLICE_S


def record_of(
    core: Core, session: Session, row: RunRow, rulings: list[Ruling], publication: Publication
) -> Signed:
    first = session.get_one(RunRow, row.repeat_of) if row.repeat_of else row
    record = Record(
        season=row.season,
        manifest_sha256=core.seasons.get(row.season).manifest_sha256,
        serial=row.serial,
        seed_number=first.number,
        seq=row.seq,
        head=row.head,
        facts=replace(facts_of(row), publication=publication),
        card=msgspec.convert(row.card, Scorecard),
        result=row.result,
        usage=row.usage,
        rulings=rulings,
        signed_at=int(time.time()),
    )
    return Signed.of(core.signer, "record", record)


def secret_of(core: Core, row: RunRow) -> SecretRow:
    with core.database.read() as session:
        return session.get_one(SecretRow, (row.season, row.course if row.mode == "holdout" else ""))


class StoredRun:
    """A store that fails raises UnavailableError, unless its losses are being put up with."""

    def __init__(
        self, core: Core, row: RunRow, record: Signed, *, with_seed: bool, lossy: bool = False
    ) -> None:
        self._core, self._run_id, self._lossy = core, row.id, lossy
        season, secret = core.seasons.get(row.season), secret_of(core, row)
        revealed = secret.secret if secret.revealed_at and row.mode != "practice" else None
        disclosure = Disclosure(row.id, row.seed if with_seed else None, revealed)
        self._documents = {
            "manifest": Signed(season.manifest_bytes, season.signature),
            "record": record,
            "seed": Signed.of(core.signer, "seed", disclosure),
        }

    def document(self, name: str) -> Signed:
        return self._documents[name]

    def lines(self) -> Iterator[bytes]:
        try:
            for entry in in_slices(self._core.ledgers.entries(self._run_id)):
                yield entry.line()
        except UnavailableError as error:
            raise self._lost(error) from None

    def blob(self, digest: str) -> bytes:
        try:
            return self._core.blobs.get(digest, self._run_id)
        except UnavailableError as error:
            raise self._lost(error) from None

    def strays(self, wanted: set[str]) -> set[str]:
        return set()

    def _lost(self, error: UnavailableError) -> Exception:
        return DiffersError(str(error)) if self._lossy else error
