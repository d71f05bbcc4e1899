"""What the server signs about a run. docs/bundle.md describes each field."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import msgspec

from bashpar.rules.facts import RunFacts
from bashpar.rules.signatures import Signer
from bashpar.wire import Scorecard

Decision = Literal["cap", "uphold", "void", "recheck"]

AUTOMATIC = "(automatic)"
"""The `admin` of a ruling that the server made by itself. No account can have this name."""


class Signed(msgspec.Struct, frozen=True):
    """A document's exact bytes, and their signature."""

    body: bytes
    signature: str

    @classmethod
    def of(cls, signer: Signer, purpose: str, document: object) -> Self:
        body = msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"
        return cls(body, signer.sign(purpose, body))


class Ruling(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A decision on a run that failed a check."""

    decision: Decision
    reason: str
    admin: str
    at: int
    disputed: list[str]
    """The names of the checks that had failed."""
    capped: list[int] = []
    """The rooms, counted from 0, where a pass didn't reproduce. They score the cap."""
    upheld: list[int] = []
    """The rooms whose recorded failures stand, whatever a re-grade makes of them."""


def in_force(rulings: Iterable[Ruling]) -> list[Ruling]:
    """A `recheck` reopens the automatic rulings before it. An admin's own stand."""
    standing: list[Ruling] = []
    for ruling in rulings:
        if ruling.decision == "recheck":
            standing = [each for each in standing if each.admin != AUTOMATIC]
        standing.append(ruling)
    return standing


def capped_rooms(rulings: Iterable[Ruling]) -> set[int]:
    return {room for ruling in in_force(rulings) for room in ruling.capped}


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A run's result. It holds nothing that the film doesn't show."""

    format: Literal[1] = 1
    season: str
    manifest_sha256: str
    serial: int | None
    seed_number: int
    """The run number in the seed's derivation: for a repeat, that of the first run."""
    seq: int
    head: str
    """With `seq`, the ledger's last entry."""
    facts: RunFacts
    card: Scorecard
    result: dict[str, Any] | None
    usage: dict[str, Any] | None
    rulings: list[Ruling]
    signed_at: int

    @property
    def voiding(self) -> Ruling | None:
        return next((ruling for ruling in self.rulings if ruling.decision == "void"), None)


class Disclosure(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a bundle's reader may know of the seed. It is signed, so it can't be stripped."""

    run: str
    seed: str | None
    secret: str | None
    rulings: int = 0
    """How many `rulings.json` holds, so that it can't be stripped or swapped for an older one."""
