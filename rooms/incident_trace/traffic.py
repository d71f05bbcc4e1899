"""The requests that cross the hosts, on the true timeline (milliseconds since 1970)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bashpar.kit import Dice

BURST_GAP_MS = 30_000


@dataclass(frozen=True)
class Fault:
    host: str
    request: str
    setting: str
    at_ms: int


@dataclass
class Traffic:
    dice: Dice
    tiers: Sequence[Sequence[str]]
    """The hosts of each service, from the edge inwards."""
    settings: Sequence[str]
    events: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    _free_ports: dict[str, Iterator[int]] = field(default_factory=dict)

    def log(self, host: str, at_ms: int, message: str) -> None:
        self.events.setdefault(host, []).append((at_ms, message))

    def burst(
        self, at_ms: int, orders: Sequence[tuple[str, bool]], *, retries: bool
    ) -> dict[str, Fault]:
        """Serve these (order, fails) pairs at once, and return the fault behind each failure."""
        # Every burst starts from the same few ports, so a port alone never identifies a call.
        ports = range(40_001, 40_001 + len(orders) * (2 if retries else 1))
        self._free_ports = {
            host: iter(self.dice.shuffled(ports)) for hosts in self.tiers[:-1] for host in hosts
        }
        faults = {}
        for order, fails in orders:
            retry_tier = self.dice.below(len(self.tiers) - 1) if retries and fails else None
            edge, start_ms = self.dice.pick(self.tiers[0]), at_ms + self.dice.below(200)
            _, fault = self._serve(0, edge, start_ms, f"order={order}", fails, retry_tier)
            if fault:
                faults[order] = fault
        return faults

    def _serve(
        self, tier: int, host: str, now_ms: int, origin: str, fails: bool, retry_tier: int | None
    ) -> tuple[int, Fault | None]:
        dice, request, fault = self.dice, self.dice.hex(8), None
        self.log(host, now_ms, f"INFO req={request} accept {origin}")
        if tier + 1 < len(self.tiers):
            for callee in dice.sample(self.tiers[tier + 1], 2 if tier == retry_tier else 1):
                now_ms += dice.between(5, 250)
                port = next(self._free_ports[host])
                self.log(host, now_ms, f"INFO req={request} call to={callee} port={port}")
                now_ms += dice.between(1, 40)
                now_ms, fault = self._serve(
                    tier + 1, callee, now_ms, f"from={host} port={port}", fails, retry_tier
                )
        elif fails:
            now_ms += dice.between(5, 250)
            fault = Fault(host, request, dice.pick(self.settings), now_ms)
            self.log(host, now_ms, f"ERROR req={request} fault setting={fault.setting}")
        now_ms += dice.between(2, 60)
        level, status = ("WARN", 500) if fails else ("INFO", 200)
        self.log(host, now_ms, f"{level} req={request} done status={status}")
        return now_ms, fault
