"""Answers uv's install script from uv's own wheels, so that it needs no host but the index."""

import asyncio
import re
import tempfile
import zipfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

import httpx2

from bashpar.errors import NotFoundError
from bashpar.packages import indexes
from bashpar.packages.replies import Reply, Source
from bashpar.packages.upstream import MAX_REDIRECTS

HOST = "astral.sh"
_PATH = re.compile(
    r"/uv/(?:(?P<version>\d{1,4}\.\d{1,4}\.\d{1,4})/|latest/)?"
    r"(?:install\.sh|(?P<libc>manylinux|musllinux)/(?P<machine>\w+)/(?P<program>uvx?))"
)
_WHEEL = re.compile(r"(?:^|/)uv-(\d+\.\d+\.\d+)-py3-none-([\w.]+)\.whl(?:#|$)")
_SCRIPT = """#!/bin/sh
set -eu
dir="${{UV_INSTALL_DIR:-${{UV_UNMANAGED_INSTALL:-${{XDG_BIN_HOME:-$HOME/{folder}}}}}}}"
libc=manylinux
if ldd --version 2>&1 | grep -q musl; then libc=musllinux; fi
mkdir -p "$dir"
for program in uv uvx; do
    url="https://{host}/uv/{version}/$libc/$(uname -m)/$program"
    if command -v curl >/dev/null; then curl -fsSL "$url"; else wget -qO- "$url"; fi >"$dir/.new"
    chmod +x "$dir/.new"
    mv "$dir/.new" "$dir/$program"
done
if [ -z "${{UV_UNMANAGED_INSTALL:-}}${{UV_NO_MODIFY_PATH:-}}" ]; then
    echo "case :\\$PATH: in *:'$dir':*) ;; *) export PATH='$dir':\\$PATH ;; esac" >"{env}"
    for profile in "$HOME/.profile" "$HOME/.bashrc"; do echo ". '{env}'" >>"$profile"; done
fi
echo "installed uv and uvx in $dir"
"""


class WithUvInstaller:
    def __init__(self, source: Source, index: str) -> None:
        self._source, self._page = source, httpx2.URL(f"{index.rstrip('/')}/uv/")

    @asynccontextmanager
    async def get(self, url: httpx2.URL, accept: str) -> AsyncIterator[Reply]:
        asked = _PATH.fullmatch(url.path) if url.host == HOST else None
        if asked is None:
            async with self._source.get(url, accept) as reply:
                yield reply
        elif not asked["program"]:
            yield Reply.of(_script(asked["version"]).encode())
        else:
            with tempfile.TemporaryFile() as file:
                await self._download_wheel(asked, file)
                yield Reply(200, {}, _unpacked(await asyncio.to_thread(_member, file, asked)))

    async def _download_wheel(self, asked: re.Match[str], file: IO[bytes]) -> None:
        async with self._following(self._page, "text/html") as (page_url, reply):
            links = await asyncio.to_thread(indexes.links, await reply.read(indexes.PAGE_BYTES))
        platform = re.compile(rf"{asked['libc']}[\d_]*_{asked['machine']}\b")
        wheels = {
            _numbers(found[1]): link
            for link in links
            if (found := _WHEEL.search(link))
            and asked["version"] in (None, found[1])
            and platform.search(found[2])
        }
        if not wheels:
            raise NotFoundError(f"the index has no wheel for {asked[0]}")
        async with self._following(page_url.join(wheels[max(wheels)]), "*/*") as (_, reply):
            async for chunk in reply.body:
                await asyncio.to_thread(file.write, chunk)

    @asynccontextmanager
    async def _following(
        self, url: httpx2.URL, accept: str
    ) -> AsyncIterator[tuple[httpx2.URL, Reply]]:
        for _ in range(MAX_REDIRECTS):
            async with self._source.get(url, accept) as reply:
                if reply.status == 200:
                    yield url, reply
                    return
                if "location" not in reply.headers:
                    break
                url = url.join(reply.headers["location"])
        raise NotFoundError(f"{url} answered {reply.status}")


def _script(version: str | None) -> str:
    in_cargo = version is not None and _numbers(version) < (0, 5)
    folder, env = (".cargo/bin", "$dir/../env") if in_cargo else (".local/bin", "$dir/env")
    return _SCRIPT.format(host=HOST, version=version or "latest", folder=folder, env=env)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _member(file: IO[bytes], asked: re.Match[str]) -> IO[bytes]:
    try:
        wheel = zipfile.ZipFile(file)
        [name] = (each for each in wheel.namelist() if each.endswith(f"scripts/{asked['program']}"))
        return wheel.open(name)
    except (zipfile.BadZipFile, ValueError):
        raise NotFoundError(f"uv's wheel has no {asked['program']}") from None


async def _unpacked(member: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(member.read, 1 << 20):
        yield chunk
