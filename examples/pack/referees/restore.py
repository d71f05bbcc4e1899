"""The restored file must be the newest whole copy, byte for byte."""

from bashpar.kit import Instance, Submission, Verdict, cleared, failed


def judge(instance: Instance, submission: Submission) -> Verdict:
    if submission.snapshot.text("settings.ini") == instance.answer:
        return cleared()
    return failed("settings.ini isn't the newest whole copy. Mind unseal's exit status.")
