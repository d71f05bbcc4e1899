"""Compares a decoding with the truth. Feedback covers its shape, which the samples show anyway."""

from bashpar.kit import Instance, Submission, Verdict, cleared, failed
from rooms.common.documents import first_difference, read_json


def judge(instance: Instance, submission: Submission) -> Verdict:
    records = read_json(submission.snapshot.text("decoded.json"), "decoded.json")
    if first_difference(instance.answer, records) is None:
        return cleared()
    if not isinstance(records, list):
        return failed("decoded.json must hold a list of records, as the samples' decodings do.")
    names = sorted(instance.answer[0])
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict) or sorted(record) != names:
            return failed(f"Record {number} must be an object with the keys {', '.join(names)}.")
    return failed(
        "The records have the right shape, but they are not the decoding of target.bin. Run your "
        "decoder on every sample, the largest too: one that reproduces them all exactly, by rules "
        "and with no special cases, will also get the target right."
    )
