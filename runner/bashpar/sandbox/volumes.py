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


class Volume:
    """It holds what a folder of `sandbox-images` builds in RUNTIME_FOLDER on the base image.

    Like a built image, it stays for the next time.
    """

    def __init__(self, client: DockerClient, base: str, folder: str) -> None:
        files = (shipped() / "sandbox-images" / folder).iterdir()
        self._api = client.api
        self._image = images.build_on(client, base, {it.name: it.read_bytes() for it in files})
        self.name = f"bashpar-{folder}-{self._image.removeprefix('sha256:')[:16]}"
        self._fill()

    def is_there(self) -> bool:
        try:
            self._api.inspect_volume(self.name)
        except NotFound:
            return False
        return True

    def _fill(self) -> None:
        """An engine fills an empty volume from the image of a container that is created with it.

        That container's name is a lock, so no manager uses a volume that another is filling.
        """
        config = self._api.create_host_config(
            binds=[f"{self.name}:{RUNTIME_FOLDER}"], network_mode="none"
        )
        created = False
        while not created:
            try:
                self._api.create_container(self._image, "true", name=self.name, host_config=config)
                created = True
            except APIError as error:
                if "already in use" not in str(error.explanation):
                    raise
                time.sleep(_FILLING_POLL_S)
            # Until its creation is complete, a container can't be found, and so isn't removed.
            with contextlib.suppress(APIError):
                self._api.remove_container(self.name)


def stock(client: DockerClient, pin: str, digest: str, size: int, content: Iterable[bytes]) -> None:
    """Keep a file in a volume of its own, which also stays.

    The wrapper checks the file's hash, so a volume that is incomplete or gone costs only time.
    """
    api, volume = client.api, _stock_volume(digest)
    with contextlib.suppress(NotFound):
        api.inspect_volume(volume)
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
