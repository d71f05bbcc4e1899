"""The judge's samples as ledger entries."""

from bashpar.rules.samples import Sample
from bashpar.store.ledger_reader import LedgerReader

SAMPLE_KIND = "sample"


def recorded_samples(ledgers: LedgerReader, run_id: str) -> list[Sample]:
    """Return a run's samples so far, its start first. It blocks."""
    return [entry.data(Sample) for entry in ledgers.of_kind(run_id, SAMPLE_KIND)]
