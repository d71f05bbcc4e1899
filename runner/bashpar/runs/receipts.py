"""Signs the receipts of verdicts and of a run's end. Other calls are spared the time."""

from bashpar.league.seasons import Season
from bashpar.rules.signatures import Signer, receipt_claim
from bashpar.store.tables.core import RunRow
from bashpar.wire import CallReply, SignedReceipt


def end_receipt(signer: Signer, season: Season, row: RunRow) -> list[SignedReceipt]:
    """A run that is live, or was voided before its first entry, has none."""
    is_due = row.status != "live" and row.head
    return [_sign(signer, season, row, row.seq, row.head)] if is_due else []


def with_receipts(reply: CallReply, signer: Signer, season: Season, row: RunRow) -> CallReply:
    verdict = [_sign(signer, season, row, reply.seq, reply.head)] if reply.verdict else []
    reply.signed = verdict + end_receipt(signer, season, row)
    return reply


def _sign(signer: Signer, season: Season, row: RunRow, seq: int, head: str) -> SignedReceipt:
    claim = receipt_claim(row.id, row.mode, season.manifest_sha256, seq, head)
    return SignedReceipt(seq, head, row.mode, season.manifest_sha256, signer.sign("receipt", claim))
