"""One seed's file format: a header, then records of fields inside any layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import xor
from typing import Any

from bashpar.kit import Dice
from rooms.binary_format.fields import Field, Order, draw_fields

LAYERS = ("padding", "deletion", "checksum", "mask")
_ORDERS: Sequence[Order] = ("big", "little")


@dataclass(frozen=True)
class Layout:
    magic: bytes
    header: Sequence[str]
    """The parts that follow the magic."""
    order: Order
    fields: Sequence[Field]
    layers: Sequence[str]
    tags: Mapping[str, int]
    checksum: str

    def write(self, dice: Dice, shown: int, hidden: int) -> tuple[bytes, list[dict[str, Any]]]:
        """Return a file and its decoding. Each layer that can hide records hides that many."""
        hiding = [layer for layer in self.layers if layer in ("deletion", "checksum")]
        fates = ["shown"] * shown
        for fate in hiding * hidden:
            # Never first or last: a hidden record shows its effect on the record after it.
            fates.insert(dice.between(1, len(fates) - 1), fate)
        key = dice.between(1, 255) if "mask" in self.layers else 0
        parts = {"count": len(fates).to_bytes(2, self.order), "key": bytes([key]), "version": b"\1"}
        data = self.magic + b"".join(parts[part] for part in self.header)
        records: list[dict[str, Any]] = []
        record: dict[str, Any] = {}
        for fate in fates:
            drawn = {field.name: field.draw(dice, record.get(field.name)) for field in self.fields}
            # Sorted, because the stored order is for the entrant to find.
            record = {name: drawn[name][0] for name in sorted(drawn)}
            data += self._wrap(dice, b"".join(stored for _, stored in drawn.values()), key, fate)
            if fate == "shown":
                records.append(record)
        return data, records

    def _wrap(self, dice: Dice, body: bytes, key: int, fate: str) -> bytes:
        before = []
        if "deletion" in self.layers:
            before.append(self.tags["deleted" if fate == "deletion" else "live"])
        if "padding" in self.layers:
            body += bytes(dice.below(256) for _ in range(dice.below(4)))
            before.append(len(body))
        body = bytes(byte ^ key for byte in body)
        after = []
        if "checksum" in self.layers:
            check = sum(body) % 256 if self.checksum == "sum" else reduce(xor, body)
            after.append(check ^ (dice.between(1, 255) if fate == "checksum" else 0))
        return bytes(before) + body + bytes(after)


def draw_layout(dice: Dice, dials: Mapping[str, int]) -> Layout:
    order, layers = dice.pick(_ORDERS), dice.sample(LAYERS, dials["layers"])
    return Layout(
        magic=bytes(dice.between(65, 90) for _ in range(dice.between(3, 4))),
        header=dice.shuffled(["count", "version", *(["key"] if "mask" in layers else [])]),
        order=order,
        fields=draw_fields(dice, dials["fields"], dials["encodings"], order),
        layers=layers,
        tags=dict(zip(("live", "deleted"), dice.sample(range(0xA0, 0x100), 2), strict=True)),
        checksum=dice.pick(("sum", "xor")),
    )
