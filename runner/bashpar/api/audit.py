"""The server's key, signed records, bundles, exports and rulings."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter

from bashpar.api.bodies import BoundedRoute
from bashpar.api.callers import Admin, Anyone, Overseer, ServiceDep
from bashpar.api.downloads import ZipResponse, archive
from bashpar.audit.record import Decision
from bashpar.errors import ConflictError
from bashpar.publishing.bundles import Export
from bashpar.publishing.reports import AuditReport, audit_report
from bashpar.rules.access import Part, Viewer, may_see
from bashpar.rules.signatures import fingerprint
from bashpar.service import Service
from bashpar.store.tables.core import RunRow

router = APIRouter(prefix="/v1", tags=["audit"], route_class=BoundedRoute)

_AUDIT_WAIT_S = 25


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


@dataclass(frozen=True)
class RulingRequest:
    decision: Decision
    reason: str
    """It is public, and is signed into the run's record."""


@router.get("/key")
async def get_key(service: ServiceDep) -> Key:
    """The Ed25519 key that signs manifests, records and exports."""
    public_key = service.core.signer.public_key
    return Key(public_key, fingerprint(public_key))


@router.get("/runs/{run_id}/audit")
def get_audit(run_id: str, viewer: Anyone, service: ServiceDep) -> AuditReport:
    """What the server's own audit found of a run, and any rulings on it."""
    return audit_report(
        service.core.database,
        service.core.runs,
        viewer,
        service.core.runs.visible(viewer, "total", run_id),
    )


@router.get("/runs/{run_id}/record")
async def get_record(run_id: str, viewer: Anyone, service: ServiceDep) -> SignedRecord:
    """The run's signed result. It waits a while for an audit that is under way."""
    await _audited(service, viewer, "film", run_id)
    signed = await asyncio.to_thread(service.records.signed, run_id)
    return SignedRecord(signed.body.decode(), signed.signature, service.core.signer.public_key)


@router.get("/runs/{run_id}/bundle", response_class=ZipResponse)
async def get_bundle(run_id: str, viewer: Anyone, service: ServiceDep) -> ZipResponse:
    """All that `bashpar audit` needs. It waits a while for an audit that is under way.

    Someone who may have the ledger but not yet the seed gets it without the seed, and without the
    outputs of the entrant's programs.
    """
    core, row = service.core, await _audited(service, viewer, "ledger", run_id)

    def start() -> Iterator[bytes]:
        whole = may_see(viewer, "bundle", core.runs.subject(row), time.time())
        return service.records.bundle(row, service.records.signed(run_id), with_seed=whole)

    return archive(await asyncio.to_thread(start), row.id)


@router.post("/runs/{run_id}/ruling")
async def settle_run(
    run_id: str, request: RulingRequest, admin: Admin, service: ServiceDep
) -> AuditReport:
    """Rule on a held or disputed run.

    `cap` gives the cap to each room where a pass didn't reproduce. `uphold` lets recorded failures
    stand. `void` is for the server's own faults alone. `recheck` audits the run again, and
    reopens any automatic ruling.
    """
    core = service.core
    ruling = request.decision, request.reason, admin.name
    row = await asyncio.to_thread(service.publisher.rulings.settle, run_id, *ruling)
    if row.publication == "pending":
        service.publisher.take_up(row)
    return await asyncio.to_thread(audit_report, core.database, core.runs, admin, row)


@router.get("/seasons/{season}/export", response_class=ZipResponse)
async def export_season(
    season: str, viewer: Overseer, service: ServiceDep, images: bool = True
) -> ZipResponse:
    """Every ranked run's bundle, the pinned images, the boards, and a signed index of them all."""
    core, loop = service.core, asyncio.get_running_loop()
    export = await asyncio.to_thread(Export, service.records, core.boards, season)
    for pin in export.images if images else ():
        if not await core.sandboxes.backend.has_image(pin):
            raise ConflictError(f"this server lacks the image {pin}; export without images")

    def save_image(pin: str, path: Path) -> None:
        saving = core.sandboxes.backend.save_image(pin, path)
        asyncio.run_coroutine_threadsafe(saving, loop).result()

    return archive(export.write(save_image if images else None), season)


async def _audited(service: Service, viewer: Viewer | None, part: Part, run_id: str) -> RunRow:
    row = await asyncio.to_thread(service.core.runs.visible, viewer, part, run_id)
    return await service.publisher.settled(row, _AUDIT_WAIT_S)
