"""One model at one provider, in one wire format: the far side of the gateway."""

import errno
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property

import httpx2
import msgspec

from bashpar.agents.gateway.health import Health, Server
from bashpar.agents.gateway.meter import Meter
from bashpar.agents.gateway.prices import Tariff
from bashpar.agents.gateway.providers import Provider
from bashpar.agents.gateway.wires.base import Json, Wire

CONNECT_TIMEOUT_S = 10
PROBE_TIMEOUT_S = 60
PROBE_TOKENS = 16
"""The least that the Responses format takes."""
_OUR_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


@dataclass(frozen=True)
class Upstream:
    name: str
    provider: Provider
    model: str
    wire: Wire
    tariff: Tariff
    client: httpx2.AsyncClient
    server: Server
    key: str | None = field(repr=False)

    @property
    def key_of_model(self) -> tuple[str, str, str]:
        return self.name, self.model, self.wire.api

    @property
    def limit_field(self) -> str:
        """The one field by which this provider caps a reply's tokens."""
        if self.wire.api == "chat":
            return self.provider.chat_limit_field(self.model)
        return self.wire.limit_fields[0]

    @cached_property
    def _url(self) -> httpx2.URL:
        return httpx2.URL(str(self.provider.base_url).rstrip("/") + self.wire.path)

    def post(
        self, body: Json, headers: Mapping[str, str], *, timeout_s: float
    ) -> AbstractAsyncContextManager[httpx2.Response]:
        return self.client.stream(
            "POST",
            self._url,
            content=msgspec.json.encode(body),
            headers={
                "content-type": "application/json",
                **self.wire.credentials(self.key),
                **headers,
            },
            timeout=httpx2.Timeout(timeout_s, connect=min(timeout_s, CONNECT_TIMEOUT_S)),
        )

    async def health(self) -> Health:
        return await self.server.check(self.key_of_model, self._is_down)

    async def _is_down(self) -> bool:
        """A refusal is an answer: throttling, a bad key and an empty account are no outage."""
        if self.client.is_closed:
            return False
        timeout_s = min(self.provider.timeout_s, PROBE_TIMEOUT_S)
        probe = self.wire.probe(self.model) | {self.limit_field: PROBE_TOKENS}
        try:
            async with self.post(probe, {}, timeout_s=timeout_s) as response:
                if not response.is_success:
                    return response.is_server_error
                meter = Meter(self.wire)
                meter.reply(await response.aread())
                return meter.status >= 500
        except httpx2.RequestError as error:
            return not _is_our_shortage(error)


def _is_our_shortage(error: BaseException | None) -> bool:
    """A manager that is out of descriptors can't connect, which says nothing of the provider."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_our_shortage, error.exceptions))
    if isinstance(error, OSError) and error.errno in _OUR_SHORTAGES:
        return True
    return error is not None and _is_our_shortage(error.__cause__ or error.__context__)
