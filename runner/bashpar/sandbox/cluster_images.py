"""A cluster's images. A registry keeps them, and a Docker engine builds those that it lacks."""

import asyncio
import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from bashpar.content import shipped
from bashpar.kit import Node
from bashpar.sandbox import images, registry_images
from bashpar.sandbox.backend import Image, Recipe, SandboxUnavailableError
from bashpar.sandbox.builder import Builder
from bashpar.sandbox.registry import Registry
from bashpar.sandbox.registry_images import Stored
from bashpar.settings import Settings


class ClusterImages:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self.registry, self._settings = registry, settings
        self._building: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._references: dict[str, str] = {}

    async def build(self, context: Mapping[str, bytes]) -> str:
        base = (shipped() / "sandbox-images/base/Dockerfile").read_bytes()
        files = images.as_nodes(context)
        return (await self._provide(base, files, lambda builder: builder.build(context))).pin

    async def build_own(self, recipe: Recipe) -> Image:
        async def build(builder: Builder) -> str:
            return (await builder.build_own(recipe)).pin

        stored = await self._provide(b"", recipe.context, build)
        return images.describe(stored.pin, await asyncio.to_thread(stored.config))

    async def has(self, pin: str) -> bool:
        return await asyncio.to_thread(registry_images.find, self.registry, pin) is not None

    async def reference(self, pin: str) -> str:
        """Return what a pod asks for. It is kept, so a node with the image needs no registry."""
        if pin not in self._references:
            self._references[pin] = (await self._require(pin)).reference
        return self._references[pin]

    async def save(self, pin: str, path: Path) -> None:
        await asyncio.to_thread((await self._require(pin)).save, path)

    async def load(self, path: Path) -> None:
        await asyncio.to_thread(registry_images.push, self.registry, path)
        self._references.clear()

    async def _require(self, pin: str) -> Stored:
        if stored := await asyncio.to_thread(registry_images.find, self.registry, pin):
            return stored
        raise SandboxUnavailableError(
            f"the registry {self.registry.name} lacks the pinned image {pin}"
        )

    async def _provide(
        self, base: bytes, context: Mapping[str, Node], build: Callable[[Builder], Awaitable[str]]
    ) -> Stored:
        """The tag is a hash of the inputs, so one machine can build what another will ask for."""
        inputs = hashlib.sha256((await asyncio.to_thread(images.packed, context)).getbuffer())
        inputs.update(repr((base, self._settings.base_image)).encode())
        tag = f"build-{inputs.hexdigest()}"
        async with self._building[tag]:
            stored = await asyncio.to_thread(registry_images.tagged, self.registry, tag)
            if stored and await self.has(stored.pin):
                return stored
            return await self._require(await self._build_and_push(build, tag))

    async def _build_and_push(self, build: Callable[[Builder], Awaitable[str]], tag: str) -> str:
        try:
            builder = await asyncio.to_thread(Builder, self._settings.base_image)
        except SandboxUnavailableError as error:
            raise SandboxUnavailableError(
                f"the image isn't in {self.registry.name} yet; to have it built, name a Docker "
                f"engine in DOCKER_HOST ({error})"
            ) from None
        try:
            pin = await build(builder)
            self._settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._settings.home, prefix=".") as folder:
                await builder.save_image(pin, archive := Path(folder) / "image.tar")
                await asyncio.to_thread(registry_images.push, self.registry, archive, [tag])
        finally:
            await builder.close()
        return pin
