"""One failed order, to be followed through several hosts to the change that broke it."""

from collections.abc import Mapping

from bashpar.kit import Dice, File, Instance
from rooms.incident_trace.changes import change_log
from rooms.incident_trace.logs import host_lines, rotated, stamp
from rooms.incident_trace.traffic import BURST_GAP_MS, Fault, Traffic

_SERVICES = ("auth", "basket", "billing", "catalog", "fraud", "pricing", "quota", "stock", "tax")
_SETTINGS = ("batch.size", "cache.ttl", "lock.wait", "pool.max", "queue.depth", "read.timeout")
_YEAR_2025_S = 1_735_689_600
_BURSTS = 24

_OWN_CLOCK = "Each host stamps lines with its own clock, which is off by whole seconds. "
_STEPS = (
    " A `clock stepped` line moves the host's clock for that line and all later ones. Each stamp "
    "ends in its time zone."
)
_CLOCK_RULES = (
    "Every clock is right.",
    f"{_OWN_CLOCK}A `timesync` line in its log says by how much.",
    f"{_OWN_CLOCK}Its first `timesync` line says by how much at the start.{_STEPS}",
    f"{_OWN_CLOCK}A host logs a `heartbeat` at the very moment that deploy/heartbeats.log gives "
    f"for that `seq`.{_STEPS}",
)
_HISTORY_RULES = (
    "",
    " A change `on=name-*` applies to every host of that service. A `dry-run` changes nothing.",
    " From the moment of a `rollback`, the change that it names counts as never made.",
)


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    services = ["edge", *dice.sample(_SERVICES, dials["hops"])]
    tiers = [[f"{service}-{n}" for n in (1, 2)] for service in services]
    traffic = Traffic(dice.fork("traffic"), tiers, dice.sample(_SETTINGS, 2))
    start_ms = (_YEAR_2025_S + dice.below(700 * 86_400)) * 1000
    end_ms = start_ms + (_BURSTS + 1) * BURST_GAP_MS
    order, fault = _take_orders(dice, traffic, start_ms, dials["decoys"])

    files: dict[str, File] = {}
    if dials["clocks"] == 3:
        files["deploy/heartbeats.log"] = _beat(dice, traffic, start_ms, end_ms)
    for hosts in tiers:
        for host in hosts:
            events = traffic.events.get(host, [])
            lines = host_lines(dice, events, dials["clocks"], start_ms, end_ms)
            files |= {f"logs/{host}/{name}": file for name, file in rotated(dice, lines).items()}
    files["deploy/changes.log"], change = change_log(
        dice, fault, tiers[-1], traffic.settings, dials["history"], (start_ms, end_ms)
    )
    return Instance(
        brief=_brief(order, dials),
        files=files,
        evidence=[["logs/edge-*"], [f"logs/{fault.host}/*"], ["deploy/changes.log"]],
        answer={
            "host": fault.host,
            "request": fault.request,
            "time": stamp(fault.at_ms)[:19] + "Z",
            "change": change,
        },
    )


def _take_orders(dice: Dice, traffic: Traffic, start_ms: int, decoys: int) -> tuple[str, Fault]:
    """Play all the traffic, and return the order to trace with its fault."""
    chosen_burst = dice.between(6, _BURSTS - 5)
    number = dice.between(100_000, 899_999)
    chosen: dict[str, Fault] = {}
    for burst in range(1, _BURSTS + 1):
        orders = []
        for _ in range(1 + decoys if burst == chosen_burst else dice.between(1, 1 + decoys)):
            number += dice.between(1, 9)
            orders.append((f"ORD-{number}", burst == chosen_burst or dice.chance(0.6)))
        at_ms = start_ms + burst * BURST_GAP_MS + dice.below(10_000)
        faults = traffic.burst(at_ms, orders, retries=decoys >= 3)
        if burst == chosen_burst:
            chosen = faults
    return dice.pick(list(chosen.items()))


def _beat(dice: Dice, traffic: Traffic, start_ms: int, end_ms: int) -> str:
    first = dice.between(1_000, 9_000)
    beats = [
        (at_ms + dice.below(20_000), f"INFO heartbeat seq={seq}")
        for seq, at_ms in enumerate(range(start_ms, end_ms, 240_000), first)
    ]
    for hosts in traffic.tiers:
        for host in hosts:
            for at_ms, message in beats:
                traffic.log(host, at_ms, message)
    return "".join(f"{stamp(at_ms)} {message}\n" for at_ms, message in beats)


def _brief(order: str, dials: Mapping[str, int]) -> str:
    retries = " If it made several calls, only the last one decided its outcome."
    return f"""\
Order {order} failed. Find the fault behind it, and the configuration change behind that fault.

Each host's log is in logs/<host>/. From oldest to newest its files are service.log.3.gz, \
service.log.2.gz, service.log.1 and service.log (`zgrep` and `zcat -f` read them all).

- An order is accepted by an edge host. Each host gives the request an id of its own (`req=`).
- A request passes inwards by `call to=HOST port=N`. That host logs `accept from=CALLER port=N` \
less than 50 ms later in true time. A caller uses its ports again and again, but never twice \
within 10 seconds.
- A request fails because the call that it made failed, or because it logged a `fault` itself.\
{retries if dials["decoys"] >= 3 else ""}
- {_CLOCK_RULES[dials["clocks"]]} The times in deploy/ are true UTC.
- A fault names a setting. The change behind it is the last one in deploy/changes.log that set \
that setting on that host before the fault.{"".join(_HISTORY_RULES[: dials["history"] + 1])}

Report the host that logged the fault, the request's id on that host, the true UTC time of the \
`fault` line (drop the milliseconds, don't round) and the change.
"""
