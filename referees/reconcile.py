"""Accepts each true correction once, if the books hold it and are otherwise untouched."""

from bashpar.kit import Instance, Submission, Verdict, accepted, cleared, failed
from rooms.common.tables import require_intact, table_rows


def judge(instance: Instance, submission: Submission) -> Verdict:
    reference, cents = submission.args["reference"].strip(), submission.args["amount_cents"]
    entered = {
        earlier.args["reference"].strip(): earlier.args["amount_cents"]
        for earlier in submission.earlier
        if earlier.outcome == "accepted"
    }
    if reference in entered:
        return failed("A correction for that reference has already been accepted.")
    entered[reference] = cents
    remaining = instance.minimal - len(entered)

    # The rows are checked first, so that a complaint about them says nothing of the answer.
    with submission.snapshot.database("books.db") as books:
        require_intact(books, instance, "books.db")
        rows = table_rows(books, "corrections", "reference, amount_cents")
    if any(correction not in rows for correction in entered.items()):
        return failed(
            "The corrections table must hold this correction and each one accepted so far. "
            "Insert what is missing, commit, and enter it again."
        )
    if not remaining and rows.total() != len(entered):
        return failed(
            "At the last correction, the corrections table must hold only this one and those "
            "accepted so far. Delete the other rows."
        )
    if instance.answer.get(reference) != cents:
        return failed(
            "The books don't need that correction. It must be the statement's total for the "
            "reference minus the books' total, in cents, under every rule in the brief. With all "
            f"of them applied, exactly {instance.minimal} references differ."
        )
    return accepted(f"Correction accepted; {remaining} to go.") if remaining else cleared()
