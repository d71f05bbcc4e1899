"""Dependencies apart from the code: a build is done again only when its inputs change.

Everything here blocks.
"""

import hashlib
from collections.abc import Iterable, Mapping

from sqlmodel import select

from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.upload import File, hash_of
from bashpar.sandbox.backend import Spec
from bashpar.store.database import Database
from bashpar.store.tables.agents import LayerRow


def find(
    database: Database, entrant: str, manifest: AgentManifest, spec: Spec, files: Mapping[str, File]
) -> LayerRow | None:
    """Only the entrant's own layers count, since a build can lie about what it touched."""
    query = select(LayerRow).filter_by(entrant=entrant, recipe=recipe(manifest, spec, files))
    candidates = database.all(query)
    hashes = inputs(files, {path for layer in candidates for path in layer.inputs})
    return next((each for each in candidates if each.inputs.items() <= hashes.items()), None)


def recipe(manifest: AgentManifest, spec: Spec, files: Mapping[str, File]) -> str:
    """A build can list and test files without opening them, so every name counts."""
    listing = [(path, file.executable, bool(file.content)) for path, file in sorted(files.items())]
    limits = spec.limits.model_dump()
    return hash_of([manifest.build, manifest.harness, spec.image, limits, listing])


def inputs(files: Mapping[str, File], paths: Iterable[str]) -> dict[str, str]:
    return {path: hashlib.sha256(files[path].content).hexdigest() for path in sorted(paths)}
