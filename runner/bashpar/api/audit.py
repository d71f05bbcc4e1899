"""The server's key, signed records, bundles, exports and rulings."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from bashpar.actions import runs, seasons
from bashpar.api.callers import Anyone, ServiceDep
from bashpar.api.downloads import ZipResponse
from bashpar.api.routing import Routes, replying
from bashpar.publishing.reports import AuditReport, audit_report
from bashpar.rules.access import Part, Viewer
from bashpar.rules.signatures import fingerprint
from bashpar.service import Service
from bashpar.store.tables.core import RunRow

router = Routes("audit")


@dataclass(frozen=True)
class Key:
    public_key: str
    fingerprint: str


@dataclass(frozen=True)
class SignedRecord:
    record: str
    """The exact text that is signed."""
    signature: str
    public_key: str


@router.get("/key")
async def get_key(service: ServiceDep) -> Key:
    """The Ed25519 key that signs manifests, records and exports."""
    public_key = service.signer.public_key
    return Key(public_key, fingerprint(public_key))


@router.get("/runs/{run_id}/audit")
def get_audit(run_id: str, viewer: Anyone, service: ServiceDep) -> AuditReport:
    """What the server's own audit found of a run, and any rulings on it."""
    row = service.run_queries.visible(viewer, "total", run_id)
    return audit_report(service.database, service.run_queries, viewer, row)


@router.get("/runs/{run_id}/record")
async def get_record(run_id: str, viewer: Anyone, service: ServiceDep) -> SignedRecord:
    """The run's signed result. It waits a while for an audit that is under way."""
    await _audited(service, viewer, "film", run_id)
    signed = await asyncio.to_thread(service.records.signed, run_id)
    return SignedRecord(signed.body.decode(), signed.signature, service.signer.public_key)


@router.get("/runs/{run_id}/bundle", **replying(ZipResponse.media_type))
async def get_bundle(run_id: str, viewer: Anyone, service: ServiceDep) -> ZipResponse:
    """All that `bashpar audit` needs. It waits a while for an audit that is under way.

    Someone who may have the ledger but not yet the seed gets it without the seed, and without the
    outputs of the entrant's programs. A Harbor task's tests go with those until its season closes.
    """
    row = await _audited(service, viewer, "ledger", run_id)

    def start() -> Iterator[bytes]:
        whole = not service.run_queries.refusal(viewer, "bundle", row)
        whole = whole and not service.seasons.withholds_tests(viewer, row.season, row.course)
        return service.records.bundle(row, service.records.signed(run_id), with_seed=whole)

    return ZipResponse((await asyncio.to_thread(start), row.id))


async def _audited(service: Service, viewer: Viewer | None, part: Part, run_id: str) -> RunRow:
    row = await asyncio.to_thread(service.run_queries.visible, viewer, part, run_id)
    return await service.publisher.settled(row, runs.AUDIT_WAIT_S)


router.expose("POST", "/runs/{run_id}/ruling", runs.settle_run)
router.expose("GET", "/seasons/{season}/export", seasons.export_season, ZipResponse)
