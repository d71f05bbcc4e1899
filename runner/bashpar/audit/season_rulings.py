"""A season's chain of rulings, as bundles and exports carry it. docs/bundle.md has the format."""

from collections.abc import Sequence
from hashlib import sha256

import msgspec

from bashpar.audit.report import DiffersError, expect
from bashpar.rules.rulings import Correction, Rulings, SeasonRuling
from bashpar.rules.signatures import is_signed
from bashpar.wording import counted


class SignedRuling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    signature: str

    @property
    def sha256(self) -> str:
        return sha256(self.text.encode()).hexdigest()

    @property
    def ruling(self) -> SeasonRuling:
        return msgspec.json.decode(self.text, type=SeasonRuling)


class RunRulings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A bundle's `rulings.json`."""

    run: str
    rulings: list[SignedRuling]
    corrections: list[Correction]


def verify_rulings(
    signed: Sequence[SignedRuling], public_key: str, manifest_sha256: str, seen: str | None
) -> list[SeasonRuling]:
    """`seen` is the hash of a ruling that the auditor knows was made."""
    chain, prev = [], manifest_sha256
    for number, each in enumerate(signed, start=1):
        if not is_signed(public_key, "ruling", each.text.encode(), each.signature):
            raise DiffersError(f"ruling {number} doesn't match its signature")
        ruling = each.ruling
        expect(f"ruling {number}'s season", expected=manifest_sha256, found=ruling.manifest_sha256)
        if (ruling.number, ruling.prev) != (number, prev):
            raise DiffersError(f"a ruling before number {ruling.number} is left out or replaced")
        if not _is_whole(ruling):
            raise DiffersError(f"ruling {number} doesn't name what a `{ruling.kind}` does")
        chain.append(ruling)
        prev = each.sha256
    if seen and seen not in (each.sha256 for each in signed):
        raise DiffersError(f"the ruling {seen[:16]} is left out, or is newer than this file")
    return chain


def describe_chain(signed: Sequence[SignedRuling]) -> str:
    return f"{counted(len(signed), 'ruling')}, signed and chained up to {signed[-1].sha256[:16]}"


def describe_effect(rulings: Rulings, entrant: str, run: str, recorded: int | None) -> list[str]:
    """Say what the rulings did to one run."""
    effects = []
    for correction in rulings.corrections.get(run, ()):
        ruling, after = rulings.chain[correction.ruling - 1], correction.card.to_par
        if after != recorded:
            effects.append(
                f"{recorded:+d} became {after:+d} by ruling {ruling.number}: {ruling.reason}"
            )
        recorded = after
    if strike := rulings.strike_on(entrant, run):
        effects.append(f"struck by ruling {strike.number}: {strike.reason}")
    return effects


def _is_whole(ruling: SeasonRuling) -> bool:
    if ruling.kind in ("amend", "withdraw"):
        pinned = (ruling.kind == "amend") == bool(ruling.sources_sha256)
        return pinned and bool(ruling.course and ruling.rooms) and min(ruling.rooms) >= 0
    names_its_run = ruling.run or ruling.kind != "move-baseline"
    return bool(ruling.entrant and names_its_run and not ruling.rooms)
