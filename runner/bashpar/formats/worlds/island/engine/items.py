"""Everything that a character can hold. Entries are the same on every seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

QUALITIES = ("poor", "common", "uncommon", "rare", "epic")
POOR, COMMON, UNCOMMON, RARE, EPIC = range(len(QUALITIES))

Slot = Literal["weapon", "armour"]
SLOTS: tuple[Slot, ...] = ("weapon", "armour")
TIERS = range(3)

TONIC = 10
BOG_IRON, BLUE_SLATE, EMBER_GLASS = 21, 22, 23
WARDENS_LANTERN = 30


@dataclass(frozen=True)
class Item:
    id: int
    name: str
    quality: int
    value: int
    """The copper that a shop pays for one."""
    slot: Slot | None = None
    power: int = 0
    """What it adds to attack as a weapon, or to armour as armour."""

    @property
    def price(self) -> int:
        """The copper that a shop asks for one."""
        return self.value * 4


def scrap_entry(tier: int) -> int:
    return 1 + tier


def gear_entry(tier: int, slot: Slot, quality: int) -> int:
    return 1000 + tier * 100 + SLOTS.index(slot) * 10 + quality


def _gear(tier: int, slot: Slot, quality: int) -> Item:
    finish = ("Plain", "Tempered", "Masterwork", "Storied")[quality - COMMON]
    shapes = ("billhook", "falchion", "glaive") if slot == "weapon" else ("jerkin", "mail", "plate")
    grade = (tier + 1) * (quality + 1) + 2 * tier
    return Item(
        id=gear_entry(tier, slot, quality),
        name=f"{finish} {shapes[tier]}",
        quality=quality,
        value=6 * grade * quality,
        slot=slot,
        power=grade if slot == "weapon" else 5 * grade,
    )


ITEMS: Mapping[int, Item] = {
    item.id: item
    for item in (
        Item(scrap_entry(0), "Matted pelt", POOR, 6),
        Item(scrap_entry(1), "Cracked tooth", POOR, 16),
        Item(scrap_entry(2), "Scorched buckle", POOR, 32),
        Item(TONIC, "Nettle tonic", COMMON, 8),
        Item(BOG_IRON, "Bog iron", COMMON, 7),
        Item(BLUE_SLATE, "Blue slate", COMMON, 18),
        Item(EMBER_GLASS, "Ember glass", UNCOMMON, 45),
        Item(WARDENS_LANTERN, "Road warden's lantern", UNCOMMON, 60),
        *(
            _gear(tier, slot, quality)
            for tier in TIERS
            for slot in SLOTS
            for quality in range(COMMON, EPIC + 1)
        ),
    )
}
