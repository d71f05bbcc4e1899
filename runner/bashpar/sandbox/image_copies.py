"""Copies of pinned images. An engine's own can be pruned, and no rebuild has the same pin."""

import logging
import re
import tempfile
import threading
from pathlib import Path

from docker import DockerClient

from bashpar.home import sync_path
from bashpar.sandbox import pins

logger = logging.getLogger(__name__)


class ImageCopies:
    """Every method blocks."""

    def __init__(self, client: DockerClient, folder: Path) -> None:
        self._client, self._folder = client, folder
        self._loading = threading.Lock()

    def keep(self, pin: str) -> None:
        if (path := self._path(pin)) and not path.exists() and pins.find(self._client, pin):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._folder, prefix=".") as drafts:
                pins.save(self._client, pin, draft := Path(drafts, path.name))
                sync_path(draft)
                draft.rename(path)

    def find(self, pin: str) -> str | None:
        """Return the engine's id of a pinned image, once any that it has lost is back."""
        found = pins.find(self._client, pin)
        if found or not ((path := self._path(pin)) and path.exists()):
            return found
        with self._loading:
            if not pins.find(self._client, pin):
                logger.warning("the engine has lost the image %s; loading its copy", pin)
                pins.load(self._client, path)
        return pins.find(self._client, pin)

    def _path(self, pin: str) -> Path | None:
        """Any other name is that of an image which the admin keeps in a registry."""
        digest = re.fullmatch("sha256:([0-9a-f]{64})", pin)
        return self._folder / f"{digest[1]}.tar" if digest else None
