"""Takes in an uploaded agent. Nothing is stored until it has been checked and built."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256

from bashpar.agents.hosted import folder, harnesses, images, layers, upload, versions
from bashpar.agents.hosted.building import Build, Show
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.policy import read_policy
from bashpar.errors import BusyError, InvalidError, TooLargeError
from bashpar.fair_share import on_behalf_of
from bashpar.files import parse_toml
from bashpar.league.image_keeper import ImageKeeper
from bashpar.packages import Packages
from bashpar.sandbox.backend import Spec
from bashpar.sandbox.pool import Sandboxes
from bashpar.serving.shares import current_loans
from bashpar.settings import Settings
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.tables.agents import AgentRow

_MANIFEST_BYTES = 64 << 10


@dataclass
class Intake:
    """Each entrant has one build at a time, and waits for no other's."""

    settings: Settings
    database: Database
    blobs: Blobs
    sandboxes: Callable[[], Sandboxes]
    packages: Packages
    image_keeper: ImageKeeper | None
    _submitting: set[str] = field(default_factory=set)

    async def submit(
        self, entrant: str, archive: bytes, show: Show = lambda _: None, *, reuse: bool = False
    ) -> AgentRow:
        """Return the new version; or the newest one, if nothing has changed since.

        With `reuse`, an older one that is the same will do too.
        """
        if entrant in self._submitting:
            raise BusyError("your last agent is still being built; try again")
        self._submitting.add(entrant)
        # An entrant has one upload at a time, and their play mustn't wait minutes for its bytes.
        if loans := current_loans():
            loans.resize(loans.share.bodies, 0)
        try:
            with on_behalf_of(entrant):
                return await self._submit(entrant, archive, show, reuse)
        finally:
            self._submitting.remove(entrant)

    async def _submit(self, entrant: str, archive: bytes, show: Show, reuse: bool) -> AgentRow:
        database, home, sandboxes = self.database, self.settings.home, self.sandboxes()
        files = await asyncio.to_thread(upload.unpack, archive)
        manifest = await asyncio.to_thread(_read_manifest, files[upload.MANIFEST_FILE].content)
        await asyncio.to_thread(harnesses.api_for, manifest, home, holdout=False)
        policy = await asyncio.to_thread(read_policy, home)
        digest = await asyncio.to_thread(upload.content_hash, files)
        image = await images.image_for(manifest, files, policy, sandboxes.backend, show)
        if self.image_keeper:
            await self.image_keeper.keep([image])
        spec, limits = Spec(image, policy.limits), policy.limits.model_dump()
        same = {"sha256": digest} if reuse else {}
        last = await asyncio.to_thread(
            lambda: database.query(versions.newest, entrant, manifest.name, **same)
        )
        if last and (last.sha256, last.image, last.limits) != (digest, image, limits):
            last = None
        own_files = harnesses.own_files(manifest)
        if last and not own_files:
            return last
        files |= own_files
        layer = new_layer = None
        if manifest.build:
            layer = await asyncio.to_thread(layers.find, database, entrant, manifest, spec, files)
        if layer:
            show("[bashpar] nothing that the build uses has changed, so its work is kept\n")
        else:
            build = Build(entrant, manifest, files, spec, policy, show)
            layer = new_layer = await build.run(sandboxes, self.packages, self.blobs)
        code = {path: file for path, file in files.items() if not layer or path not in layer.inputs}
        built = await asyncio.to_thread(folder.archive_of, code)
        # An upgrade of bashpar changes the built-in agent, though the upload is the same.
        if last and not new_layer and last.built_blob == sha256(built).hexdigest():
            return last
        row = AgentRow(
            entrant=entrant,
            name=manifest.name,
            version=0,
            sha256=digest,
            manifest=manifest.model_dump(mode="json"),
            image=image,
            limits=limits,
            source_blob="",
            built_blob="",
            layer=layer.sha256 if layer else None,
            stored_bytes=len(archive) + len(built),
            submitted_at=time.time(),
        )
        quota = versions.Quota(policy.stored_mb, self.settings.entrant_disk_mb)
        return await asyncio.to_thread(
            versions.add_version, database, self.blobs, quota, row, (archive, built), new_layer
        )


def _read_manifest(content: bytes) -> AgentManifest:
    if len(content) > _MANIFEST_BYTES:
        raise TooLargeError(f"the limit for {upload.MANIFEST_FILE} is {_MANIFEST_BYTES >> 10} KB")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidError(f"{upload.MANIFEST_FILE}: not UTF-8 text; save it as UTF-8") from None
    return parse_toml(text, AgentManifest, origin=upload.MANIFEST_FILE)
