"""The agent's folder in its container, and the archives that carry it from build to run."""

import asyncio
import gzip
import io
import shlex
import tarfile
from collections.abc import AsyncIterator, Mapping

from bashpar.agents.hosted.upload import File
from bashpar.errors import InvalidError, TooLargeError
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.sandbox import FILE_BYTES, Sandbox
from bashpar.store.blobs import Blobs
from bashpar.store.tables.agents import AgentRow, LayerRow

FOLDER = "/work/agent"
BUILT_BYTES = 400 << 20
ENVIRONMENT = {
    # pip can't write to the image, so it installs for the user, and that is inside the folder.
    "PYTHONUSERBASE": f"{FOLDER}/.local",
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "PYTHONUNBUFFERED": "1",
    "npm_config_prefix": f"{FOLDER}/.local",
}
BIN = [f"{FOLDER}/.local/bin", f"{FOLDER}/node_modules/.bin"]
_PIECE = "/tmp/.piece"
_TIMEOUT_S = 300


def enter(variables: Mapping[str, str]) -> str:
    """Return the bash that goes to the folder, with the environment of a build."""
    exports = shlex.join(f"{name}={value}" for name, value in {**ENVIRONMENT, **variables}.items())
    return f"cd {FOLDER}; export {exports} PATH={':'.join(BIN)}:$PATH"


def archive_of(files: Mapping[str, File]) -> bytes:
    """It blocks."""
    archive = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=archive, mode="wb", compresslevel=1, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
    ):
        for path, file in sorted(files.items()):
            member = tarfile.TarInfo(f"./{path}")
            member.size, member.mode = len(file.content), file.mode
            tar.addfile(member, io.BytesIO(file.content))
    return archive.getvalue()


async def collect(sandbox: Sandbox) -> AsyncIterator[bytes]:
    """Yield the folder's archive in pieces. The manager never opens it."""
    packed = await sandbox.bash(
        f"set -o pipefail; tar -cC {FOLDER} . | gzip -1 | split -da4 -b{FILE_BYTES} - {_PIECE}",
        timeout_s=_TIMEOUT_S,
        cap=1000,
    )
    if packed.exit_code != 0:
        raise InvalidError(f"the built agent could not be packed: {packed.text}")
    count = 0
    while (piece := await sandbox.read_file(f"{_PIECE}{count:04}")).exit_code == 0:
        count += 1
        if count * FILE_BYTES > BUILT_BYTES:
            raise TooLargeError(f"the limit for a built agent is {BUILT_BYTES >> 20} MB, packed")
        yield piece.output


async def restore(sandbox: Sandbox, blobs: Blobs, agent: AgentRow, layer: LayerRow | None) -> None:
    """Lay out the code, and over it what the build made."""
    code = await asyncio.to_thread(blobs.get, agent.built_blob, agent.blob_owner)
    for number, start in enumerate(range(0, len(code), FILE_BYTES)):
        await sandbox.write_file(f"{_PIECE}{number:04}", code[start : start + FILE_BYTES])
    del code
    await _unpack(sandbox)
    if layer:
        for number, digest in enumerate(layer.pieces):
            piece = await asyncio.to_thread(blobs.get, digest, layer.owner)
            await sandbox.write_file(f"{_PIECE}{number:04}", piece)
        await _unpack(sandbox)


async def _unpack(sandbox: Sandbox) -> None:
    """The build had a hand in the archive, so a failure is the agent's."""
    unpacked = await sandbox.bash(
        f"mkdir -p {FOLDER} && cat {_PIECE}* | tar -xzpC {FOLDER} && rm {_PIECE}*",
        timeout_s=_TIMEOUT_S,
        cap=0,
    )
    if unpacked.exit_code != 0:
        raise SandboxWreckedError("the agent's files could not be unpacked")
