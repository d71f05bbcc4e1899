"""A Docker engine as the place where images are built and kept."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import docker
from docker.errors import DockerException

from bashpar.sandbox import images, pins
from bashpar.sandbox.backend import Image, Recipe, SandboxUnavailableError

T = TypeVar("T")

_THREADS = 16


class UnfitEngineError(SandboxUnavailableError):
    """An engine answers, so its user expects containers, and nothing weaker takes its place."""


class Builder:
    def __init__(self, base_image: str | None = None) -> None:
        try:
            self.client = docker.from_env(max_pool_size=_THREADS)
            self._info = self.client.info()
        except (DockerException, OSError) as error:
            raise SandboxUnavailableError(f"no Docker engine answers: {error}") from None
        if "BuildahVersion" in self._info:
            self.client.close()
            raise UnfitEngineError(
                "the engine is Podman, which bashpar doesn't support: its containers end when "
                "their stream breaks, which would void runs. Name a Docker engine in DOCKER_HOST, "
                "or set BASHPAR_SANDBOX=bubblewrap"
            )
        self._base_image = base_image
        # Its own threads, so that a slow engine never holds up the database.
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="docker")
        self._building: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def build(self, context: Mapping[str, bytes] | None = None) -> str:
        # A lock for each image, so that a build of minutes holds up no other.
        async with self._building[0]:
            image = await self._call(images.build, self.client, self._base_image)
        if context:
            async with self._building[hash(frozenset(context.items()))]:
                image = await self._call(images.build_on, self.client, image, context)
        return await self._call(pins.pin_of, self.client, image)

    async def build_own(self, recipe: Recipe) -> Image:
        async with self._building[hash(frozenset(recipe.context.items()))]:
            return await self._call(images.build_own, self.client, self._base_image, recipe)

    async def save_image(self, image: str, path: Path) -> None:
        await self._call(pins.save, self.client, image, path)

    async def load_image(self, path: Path) -> None:
        await self._call(pins.load, self.client, path)

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        self.client.close()

    async def _call(self, function: Callable[..., T], *args: object) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, function, *args)
        except (DockerException, OSError) as error:
            cause = getattr(error, "explanation", None) or error
            raise SandboxUnavailableError(f"Docker: {cause}") from None
