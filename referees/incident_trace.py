"""Compares a finding with the incident. Its hints depend on the logs alone, not on the answer."""

from bashpar.kit import File, Gzipped, Instance, Submission, Verdict, cleared, failed


def judge(instance: Instance, submission: Submission) -> Verdict:
    finding = {key: value.strip() for key, value in submission.args.items()}
    if finding == instance.answer:
        return cleared()
    folder = f"logs/{finding['host']}/"
    log = "".join(_text(file) for path, file in instance.files.items() if path.startswith(folder))
    if not log:
        return failed("That host has no log. Name a host as its folder in logs/ is named.")
    if f"req={finding['request']} fault " not in log:
        return failed(
            "That host logged no fault for that request. Each host gives a request a new id: "
            "follow the calls inwards until you reach a `fault` line, and give the id on it."
        )
    if f"Z {finding['change']} set " not in _text(instance.files["deploy/changes.log"]):
        return failed("deploy/changes.log has no change of that name that sets anything.")
    return failed(
        "That is not the whole truth about this order. Check that each `accept` follows its `call` "
        "within 50 ms of true time, that the time is true UTC with the milliseconds dropped, and "
        "that the change was the one in force then for that host and setting."
    )


def _text(file: File) -> str:
    return file.text if isinstance(file, Gzipped) else str(file)
