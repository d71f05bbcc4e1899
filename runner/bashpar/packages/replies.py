"""What a download is, wherever it comes from."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

import httpx2

from bashpar.errors import TooLargeError


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: AsyncIterator[bytes]

    @classmethod
    def of(cls, content: bytes, content_type: str = "text/plain", status: int = 200) -> "Reply":
        async def body() -> AsyncIterator[bytes]:
            yield content

        headers = {"content-type": content_type, "content-length": str(len(content))}
        return cls(status, headers, body())

    async def read(self, limit: int) -> bytes:
        content = bytearray()
        async for chunk in self.body:
            content += chunk
            if len(content) > limit:
                raise TooLargeError(f"the limit for a registry's page is {limit >> 20} MB")
        return bytes(content)


class Source(Protocol):
    def get(self, url: httpx2.URL, accept: str) -> AbstractAsyncContextManager[Reply]:
        """Raise ForbiddenError or NotFoundError for a URL that this source won't give."""
