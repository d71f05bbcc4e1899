"""Proofs that have been made, so that an unchanged task is built and proven only once."""

import asyncio
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from pathlib import Path

from pydantic import TypeAdapter

from bashpar.errors import UnavailableError
from bashpar.formats.harbor.engine import Engine
from bashpar.formats.harbor.proof import Proof, prove
from bashpar.formats.harbor.task import Task
from bashpar.home import write_private
from bashpar.packages import read_registries
from bashpar.packages.recording import Fetched

_PROOF = TypeAdapter(Proof)


@cache
def _prover_digest() -> str:
    """Another release may read, build or grade a task differently."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


@dataclass(frozen=True)
class ProofCache:
    home: Path
    engine: Engine
    _files: Fetched = field(default_factory=dict)
    """The tasks of a pack mostly install the same test tools."""

    async def recall(self, digests: list[str]) -> Proof | None:
        """Find the proof of the task with these pieces, if all that it pinned is still here."""
        try:
            proof = await asyncio.to_thread(self._read, digests)
        except (OSError, ValueError, UnavailableError):
            return None
        for image in proof.pin.images if proof.pin else ():
            if not await self.engine.sandboxes.backend.has_image(image):
                return None
        return proof

    async def prove(self, task: Task, digests: list[str]) -> Proof:
        proof = await prove(self.engine, task, read_registries(self.home), self._files)
        path = self._path(digests)
        if proof.status == "broken":
            # The cure for a failed build is often outside the task, such as pulling an image.
            path.unlink(missing_ok=True)
        else:
            await asyncio.to_thread(write_private, path, _PROOF.dump_json(proof, by_alias=True))
        return proof

    def _read(self, digests: list[str]) -> Proof:
        proof = _PROOF.validate_json(self._path(digests).read_bytes())
        if proof.pin:
            proof.pin.grading_blobs(self.engine.blobs)
        return proof

    def _path(self, digests: list[str]) -> Path:
        registries = read_registries(self.home).model_dump_json()
        inputs = [*digests, registries, self.engine.sandboxes.backend.name, _prover_digest()]
        return self.home / "proofs" / f"{sha256(' '.join(inputs).encode()).hexdigest()}.json"
