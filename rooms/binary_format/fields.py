"""The kinds of field that a record can have. Each draws a value and gives its bytes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from bashpar.kit import Dice

Order = Literal["big", "little"]
Draw = Callable[[Dice, Any], tuple[Any, bytes]]
"""Takes the field's value in the stored record before (None in the first)."""

_NAMES = {
    "text": ("label", "site", "owner"),
    "number": ("serial", "reading", "weight", "depth", "voltage", "offset", "cycles", "level"),
    "code": ("state",),
    "flags": ("flags",),
    "list": ("channels",),
    "running": ("time",),
}
_WORDS = (
    "ash",
    "birch",
    "cobalt",
    "dune",
    "estuary",
    "flint",
    "glacier",
    "heron",
    "ivy",
    "juniper",
)
_STATES = ("idle", "armed", "running", "faulty", "asleep", "charging")
_FLAGS = ("alarm", "locked", "manual", "remote", "tested")
_KINDS = (
    ("unsigned", "unsigned"),
    ("signed", "code", "text"),
    ("varint", "decimal", "flags", "list"),
    ("running", "zigzag", "optional"),
)


@dataclass(frozen=True)
class Field:
    name: str
    draw: Draw


def draw_fields(dice: Dice, count: int, encodings: int, order: Order) -> list[Field]:
    """Return the fields in their stored order.

    One is always text, which gives a foothold even under a mask, and at least one (with room, two)
    is of the hardest kinds allowed.
    """
    hardest = dice.shuffled(_KINDS[encodings])
    others = dice.shuffled([*hardest[2:], *(kind for tier in _KINDS[:encodings] for kind in tier)])
    kinds = ["text", *hardest[:2], *others, *["unsigned"] * count][:count]
    names = {family: iter(dice.shuffled(choices)) for family, choices in _NAMES.items()}
    return [
        Field(next(names.get(kind, names["number"])), _kind(dice, kind, encodings, order))
        for kind in dice.shuffled(kinds)
    ]


def _kind(dice: Dice, kind: str, encodings: int, order: Order) -> Draw:
    match kind:
        case "text":
            return _text(dice.pick(("counted", "ended", "padded")[: 3 if encodings else 2]))
        case "unsigned":
            return _integer(dice.pick((1, 2, 3, 4) if encodings else (2, 4)), order, signed=False)
        case "signed":
            return _integer(dice.between(1, 3), order, signed=True)
        case "code":
            codes = dict(zip(dice.sample(_STATES, 3), dice.sample(range(32), 3), strict=True))
            return _stored(lambda dice: dice.pick(list(codes)), lambda state: bytes([codes[state]]))
        case "varint":
            return _stored(_magnitude, _varint)
        case "zigzag":
            return _stored(
                lambda dice: _magnitude(dice) * dice.pick((1, -1)),
                lambda number: _varint(2 * number if number >= 0 else -2 * number - 1),
            )
        case "decimal":
            return _stored(lambda dice: dice.below(10**6), lambda n: bytes.fromhex(f"{n:06d}"))
        case "flags":
            bits = dict(zip(sorted(dice.sample(_FLAGS, 3)), dice.sample(range(8), 3), strict=True))
            return _stored(
                lambda dice: {flag: dice.chance(0.5) for flag in bits},
                lambda flags: bytes([sum(flags[flag] << bit for flag, bit in bits.items())]),
            )
        case "list":
            return _stored(
                lambda dice: [dice.below(1 << 16) for _ in range(dice.below(4))],
                lambda items: bytes([len(items)]) + b"".join(n.to_bytes(2, order) for n in items),
            )
        case "running":
            return _running(order)
        case "optional":
            return _optional(_integer(dice.between(2, 3), order, signed=False))
    raise ValueError(f"no field is of the kind {kind}")


def _stored(make: Callable[[Dice], Any], encode: Callable[[Any], bytes]) -> Draw:
    def draw(dice: Dice, previous: Any) -> tuple[Any, bytes]:
        value = make(dice)
        return value, encode(value)

    return draw


def _text(style: str) -> Draw:
    def encode(text: str) -> bytes:
        data = text.encode()
        styles = {"counted": bytes([len(data)]) + data, "ended": data + b"\0"}
        return styles.get(style, data.ljust(12))

    return _stored(lambda dice: f"{dice.pick(_WORDS)}-{dice.below(300)}", encode)


def _integer(width: int, order: Order, *, signed: bool) -> Draw:
    # Values fill the whole range, so the samples leave no doubt about the width or the sign.
    span = 1 << 8 * width
    return _stored(
        lambda dice: dice.below(span) - signed * span // 2,
        lambda number: number.to_bytes(width, order, signed=signed),
    )


def _running(order: Order) -> Draw:
    def draw(dice: Dice, previous: int | None) -> tuple[int, bytes]:
        step = dice.between(1, 0xFFFF)
        return (previous or 0) + step, step.to_bytes(2, order)

    return draw


def _optional(inner: Draw) -> Draw:
    def draw(dice: Dice, previous: Any) -> tuple[Any, bytes]:
        value, data = inner(dice, previous)
        return (value, b"\1" + data) if dice.chance(0.6) else (None, b"\0")

    return draw


def _magnitude(dice: Dice) -> int:
    return dice.below(1 << dice.pick((6, 13, 20)))


def _varint(number: int) -> bytes:
    return (
        bytes([number & 0x7F | 0x80]) + _varint(number >> 7) if number > 0x7F else bytes([number])
    )
