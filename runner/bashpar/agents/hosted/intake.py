"""Takes in an uploaded agent. Nothing is stored until it has been checked and built."""

import asyncio
import time
from collections.abc import Callable

from bashpar.agents.hosted import building, harnesses, upload, versions
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.policy import read_policy
from bashpar.errors import BusyError, InvalidError, TooLargeError
from bashpar.fair_share import FairShare, on_behalf_of
from bashpar.files import parse_toml
from bashpar.sandbox.backend import Spec
from bashpar.sandbox.pool import Sandboxes
from bashpar.serving.shares import current_loans
from bashpar.settings import Settings
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.tables.agents import AgentRow

_BUILDS_AT_ONCE = 3
_MANIFEST_BYTES = 64 << 10


class Intake:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        blobs: Blobs,
        sandboxes: Callable[[], Sandboxes],
    ) -> None:
        self._settings, self._database, self._blobs = settings, database, blobs
        self._sandboxes = sandboxes
        self._builds = FairShare(_BUILDS_AT_ONCE, each=1)
        self._submitting: set[str] = set()

    async def submit(self, entrant: str, archive: bytes) -> AgentRow:
        """Return the new version; or the newest one, if nothing has changed since."""
        if entrant in self._submitting:
            raise BusyError("your last agent is still being built; try again")
        self._submitting.add(entrant)
        # An entrant has one upload at a time, and their play mustn't wait minutes for its bytes.
        if loans := current_loans():
            loans.resize(loans.share.bodies, 0)
        try:
            with on_behalf_of(entrant):
                return await self._submit(entrant, archive)
        finally:
            self._submitting.remove(entrant)

    async def _submit(self, entrant: str, archive: bytes) -> AgentRow:
        home = self._settings.home
        files = await asyncio.to_thread(upload.unpack, archive)
        manifest = await asyncio.to_thread(_read_manifest, files[upload.MANIFEST_FILE].content)
        await asyncio.to_thread(harnesses.api_for, manifest, home, holdout=False)
        policy = await asyncio.to_thread(read_policy, home)
        digest = await asyncio.to_thread(upload.content_hash, files)
        image = await building.image_for(manifest, policy, self._sandboxes().backend)
        limits = policy.limits.model_dump()
        last = await asyncio.to_thread(
            versions.newest_version, self._database, entrant, manifest.name
        )
        if last and (last.sha256, last.image, last.limits) == (digest, image, limits):
            return last
        async with self._builds.turn():
            spec = Spec(image, policy.limits)
            built = await building.build(manifest, files, spec, policy, self._sandboxes())
        row = AgentRow(
            entrant=entrant,
            name=manifest.name,
            version=0,
            sha256=digest,
            manifest=manifest.model_dump(),
            image=image,
            limits=limits,
            source_blob="",
            built_blob="",
            stored_bytes=len(archive) + len(built),
            submitted_at=time.time(),
        )
        stored = row, archive, built, policy.stored_mb, self._settings.entrant_disk_mb
        return await asyncio.to_thread(versions.add_version, self._database, self._blobs, *stored)


def _read_manifest(content: bytes) -> AgentManifest:
    if len(content) > _MANIFEST_BYTES:
        raise TooLargeError(f"the limit for {upload.MANIFEST_FILE} is {_MANIFEST_BYTES >> 10} KB")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidError(f"{upload.MANIFEST_FILE}: not UTF-8 text; save it as UTF-8") from None
    return parse_toml(text, AgentManifest, origin=upload.MANIFEST_FILE)
