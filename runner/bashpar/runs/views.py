"""A run as its entrant sees it."""

from dataclasses import replace

from bashpar.league.ruling_chain import card_of
from bashpar.league.seasons import Season
from bashpar.rules.signatures import Signer
from bashpar.runs.live import LiveRun
from bashpar.runs.receipts import end_receipt
from bashpar.store.tables.core import RunRow
from bashpar.wire import RunView, Scorecard


def view_of_row(row: RunRow, season: Season, signer: Signer) -> RunView:
    """The view of a run that is over, or that no manager is playing just now."""
    card = card_of(row) or Scorecard(row.status, None, 0, [])
    return RunView(
        id=row.id,
        season=row.season,
        manifest_sha256=season.manifest_sha256,
        course=row.course,
        mode=row.mode,
        status=row.status,
        to_par=card.to_par if row.corrections else row.to_par,
        card=card,
        seq=row.seq,
        head=row.head,
        reason=row.reason,
        seed=row.nonce if row.mode == "practice" else None,
        publication=row.publication,
        result=row.result,
        signed=end_receipt(signer, season, row) or None,
    )


async def view_of(run: LiveRun) -> RunView:
    """Wait until a room is open, or the run's end is on record, and describe the run."""
    await run.settled()
    if run.phase.over:
        return view_of_row(run.row, run.season, run.signer)
    card, (seq, head) = run.play.card(), run.journal.receipt
    view = view_of_row(run.row, run.season, run.signer)
    room, left = run.game.room(), run.left()
    return replace(view, card=card, to_par=card.to_par, seq=seq, head=head, room=room, left=left)
