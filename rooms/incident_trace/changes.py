"""The log of configuration changes, and which of them is behind a fault."""

from collections.abc import Sequence

from bashpar.kit import Dice
from rooms.incident_trace.logs import stamp
from rooms.incident_trace.traffic import Fault

_AUTHORS = ("autoscaler", "capacity-job", "deploy-bot", "on-call", "release-train")
_KINDS = ("set", "dry-run", "rolled-back")


def change_log(
    dice: Dice,
    fault: Fault,
    hosts: Sequence[str],
    settings: Sequence[str],
    history: int,
    span_ms: tuple[int, int],
) -> tuple[str, str]:
    """Return the log's text and the change in force at the fault.

    Changes come every few seconds for the whole span, so a clock read wrongly finds another one
    and nothing in the log marks the moment of the fault.
    """
    start_ms, end_ms = span_ms
    group = hosts[0].rpartition("-")[0] + "-*"
    targets = [*hosts, group] if history else hosts
    plan = [(host, setting, "set") for host in hosts for setting in settings]
    gap_ms = 12_000 // (1 + history)
    moments = range(start_ms - gap_ms * (len(plan) + 1), end_ms + 200_000, gap_ms)
    while len(plan) < len(moments):
        plan.append((dice.pick(targets), dice.pick(settings), dice.pick(_KINDS[: 1 + history])))

    numbers = iter(dice.sample(range(2 * len(plan)), 2 * len(plan)))
    first_number = dice.between(10_000, 90_000)
    entries, culprit = [], ""
    for moment, (target, setting, kind) in zip(moments, plan, strict=True):
        at_ms = _clear_of(fault, moment + dice.below(gap_ms - 2_500))
        name = f"CHG-{first_number + next(numbers)}"
        verb = "dry-run" if kind == "dry-run" else "set"
        value = dice.between(2, 999)
        entries.append((at_ms, f"{name} {verb} on={target} setting={setting} value={value}"))
        until_ms = fault.at_ms + 1
        if kind == "rolled-back":
            until_ms = _clear_of(fault, at_ms + dice.between(3_000, 40_000))
            entries.append((until_ms, f"CHG-{first_number + next(numbers)} rollback of={name}"))
        applies = verb == "set" and setting == fault.setting and target in (fault.host, group)
        if applies and at_ms < fault.at_ms < until_ms:
            culprit = name
    lines = (f"{stamp(at)} {text} by={dice.pick(_AUTHORS)}\n" for at, text in sorted(entries))
    return "".join(lines), culprit


def _clear_of(fault: Fault, at_ms: int) -> int:
    """Keep changes out of the fault's own second, so whole seconds are enough to order them."""
    return at_ms + 1_000 if at_ms // 1_000 == fault.at_ms // 1_000 else at_ms
