"""One model at one provider, in one wire format: the far side of the gateway."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

import httpx2
import msgspec

from bashpar.agents.gateway.prices import Tariff
from bashpar.agents.gateway.providers import Provider
from bashpar.agents.gateway.wires.base import Json, Wire

CONNECT_TIMEOUT_S = 10
PROBE_TIMEOUT_S = 60


@dataclass(frozen=True)
class Upstream:
    name: str
    provider: Provider
    model: str
    wire: Wire
    tariff: Tariff
    client: httpx2.AsyncClient
    key: str | None = field(repr=False)

    def post(
        self, body: Json, headers: Mapping[str, str], *, timeout_s: float
    ) -> AbstractAsyncContextManager[httpx2.Response]:
        return self.client.stream(
            "POST",
            str(self.provider.base_url).rstrip("/") + self.wire.path,
            content=msgspec.json.encode(body),
            headers={
                "content-type": "application/json",
                **self.wire.credentials(self.key),
                **headers,
            },
            timeout=httpx2.Timeout(timeout_s, connect=min(timeout_s, CONNECT_TIMEOUT_S)),
        )

    async def is_down(self) -> bool:
        """Ask with a request that the agent had no hand in.

        A refusal is an answer: throttling, a bad key and an empty account are no outage.
        """
        timeout_s = min(self.provider.timeout_s, PROBE_TIMEOUT_S)
        try:
            async with self.post(self.wire.probe(self.model), {}, timeout_s=timeout_s) as response:
                return response.is_server_error
        except httpx2.RequestError:
            return True
