"""What the auditor brings to an audit, and so doesn't take from the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from bashpar.audit.record import Signed
from bashpar.audit.report import DiffersError, NotMadeError
from bashpar.rules.signatures import fingerprint, is_signed, receipt_claim


class Receipt(msgspec.Struct, frozen=True):
    """One line of the file that the client keeps for a run."""

    seq: int
    head: str
    nonce: str | None = None
    manifest_sha256: str | None = None
    """A ranked run's first line also has the nonce that the client sent, and names the season."""
    mode: str | None = None
    signature: str | None = None
    """The server's, over the run's id and all the rest but the nonce."""

    def require_genuine(self, run: str, public_key: str) -> None:
        claim = receipt_claim(run, self.mode or "", self.manifest_sha256 or "", self.seq, self.head)
        if not is_signed(public_key, "receipt", claim, self.signature or ""):
            raise DiffersError(
                f"the receipt of entry {self.seq} proves nothing: "
                f"expected this key's signature for run {run}, found another"
            )


@dataclass(frozen=True)
class Trust:
    key: str | None = None
    """The server's public key, or its fingerprint."""
    secret: str | None = None
    receipts: Sequence[Receipt] = ()
    ruling: str | None = None
    """The hash of a ruling that the season is known to have."""

    def check_signer(self, public_key: str) -> str:
        found = fingerprint(public_key)
        if self.key is None:
            raise NotMadeError(f"key {found} is NOT VERIFIED; give the key that you trust as --key")
        if self.key not in (public_key, found):
            raise DiffersError(f"signed by key {found}, which is not the key that you trust")
        return f"key {found} is the one that you trust"


def require_signed(public_key: str, name: str, document: Signed) -> None:
    if not is_signed(public_key, name, document.body, document.signature):
        raise DiffersError(f"{name}.json doesn't match its signature")
