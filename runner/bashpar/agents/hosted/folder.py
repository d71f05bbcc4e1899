"""The agent's folder in its container, and the archive that carries it from build to run."""

import io

from bashpar.errors import InvalidError, TooLargeError
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.sandbox import FILE_BYTES, Sandbox

FOLDER = "/work/agent"
BUILT_BYTES = 128 << 20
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


async def collect(sandbox: Sandbox) -> bytes:
    """Archive the folder. The manager never opens the archive."""
    await sandbox.reset()
    packed = await sandbox.bash(
        f"set -o pipefail; tar -cC {FOLDER} . | gzip -1 | split -da4 -b{FILE_BYTES} - {_PIECE}",
        timeout_s=_TIMEOUT_S,
        cap=1000,
    )
    if packed.exit_code != 0:
        raise InvalidError(f"the built agent could not be packed: {packed.text}")
    # Unlike a join of the pieces, this never holds the archive twice.
    archive, count = io.BytesIO(), 0
    while (piece := await sandbox.read_file(f"{_PIECE}{count:04}")).exit_code == 0:
        archive.write(piece.output)
        count += 1
        if count * FILE_BYTES > BUILT_BYTES:
            raise TooLargeError(f"the limit for a built agent is {BUILT_BYTES >> 20} MB, packed")
    return archive.getvalue()


async def restore(sandbox: Sandbox, archive: bytes) -> None:
    """Lay out what `collect` returned. The build had a hand in it, so a failure is the agent's."""
    for number, start in enumerate(range(0, len(archive), FILE_BYTES)):
        await sandbox.write_file(f"{_PIECE}{number:04}", archive[start : start + FILE_BYTES])
    unpacked = await sandbox.bash(
        f"mkdir -p {FOLDER} && cat {_PIECE}* | tar -xzpC {FOLDER} && rm {_PIECE}*",
        timeout_s=_TIMEOUT_S,
        cap=0,
    )
    if unpacked.exit_code != 0:
        raise SandboxWreckedError("the agent's files could not be unpacked")
