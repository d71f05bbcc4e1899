"""Docker volumes of our own files, which containers mount read-only."""

import contextlib
import itertools
import tarfile
import time
from collections.abc import Iterable

from docker import DockerClient
from docker.errors import APIError, NotFound

from bashpar.content import shipped
from bashpar.sandbox import images, pins
from bashpar.sandbox.backend import RUNTIME_FOLDER, STOCK_FOLDER

_FILLING_POLL_S = 0.1


def exists(client: DockerClient, name: str) -> bool:
    try:
        client.api.inspect_volume(name)
    except NotFound:
        return False
    return True


def provide(client: DockerClient, base: str, folder: str) -> str:
    """Name a volume that holds what a folder of `sandbox-images` builds in RUNTIME_FOLDER.

    Like a built image, it stays for the next time. An engine fills an empty volume from the image
    of a container that is created with it. That container's name is a lock, so no manager uses a
    volume that another is filling.
    """
    api, files = client.api, (shipped() / "sandbox-images" / folder).iterdir()
    base = pins.find(client, base) or base
    image = images.build_on(client, base, {it.name: it.read_bytes() for it in files})
    name = f"bashpar-{folder}-{image.removeprefix('sha256:')[:16]}"
    config = api.create_host_config(binds=[f"{name}:{RUNTIME_FOLDER}"], network_mode="none")
    created = False
    while not created:
        try:
            api.create_container(image, "true", name=name, host_config=config)
            created = True
        except APIError as error:
            if "already in use" not in str(error.explanation):
                raise
            time.sleep(_FILLING_POLL_S)
        # Until its creation is complete, a container can't be found, and so isn't removed.
        with contextlib.suppress(APIError):
            api.remove_container(name)
    return name


def stock(client: DockerClient, pin: str, digest: str, size: int, content: Iterable[bytes]) -> None:
    """Keep a file in a volume of its own, which also stays.

    The wrapper checks the file's hash, so a volume that is incomplete or gone costs only time.
    """
    api, volume = client.api, _stock_volume(digest)
    if exists(client, volume):
        return
    member = tarfile.TarInfo(digest)
    member.size = size
    end = bytes(-size % tarfile.BLOCKSIZE + 2 * tarfile.BLOCKSIZE)
    config = api.create_host_config(binds=[f"{volume}:/.stock:nocopy"], network_mode="none")
    # A volume can be written to only through a container, which needn't be started.
    holder = api.create_container(pins.find(client, pin) or pin, "true", host_config=config)
    try:
        try:
            api.put_archive(holder, "/.stock", itertools.chain([member.tobuf()], content, [end]))
        finally:
            api.remove_container(holder, v=True)
    except BaseException:
        with contextlib.suppress(APIError):
            api.remove_volume(volume)
        raise


def stock_bind(digest: str) -> str:
    return f"{_stock_volume(digest)}:{STOCK_FOLDER}/{digest}:ro,nocopy"


def _stock_volume(digest: str) -> str:
    return f"bashpar-file-{digest}"
