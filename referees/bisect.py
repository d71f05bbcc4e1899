"""Each report is settled by the one commit since which its behaviour has been wrong."""

from bashpar.kit import Instance, Submission, Verdict, accepted, cleared, failed


def judge(instance: Instance, submission: Submission) -> Verdict:
    culprits = instance.answer["culprits"]
    report, prefix = submission.args["report"], submission.args["commit"]
    settled = {one.args["report"] for one in submission.earlier if one.outcome == "accepted"}
    still_open = [name for name in culprits if name not in settled]
    if report not in still_open:
        return failed(f"{report} is not an open report. Still open: {', '.join(still_open)}.")
    named = [commit for commit in instance.answer["commits"] if commit.startswith(prefix)]
    if len(named) != 1:
        return failed(f"{prefix} doesn't name exactly one commit of the original history.")
    if named != [culprits[report]]:
        return failed(
            f"That commit didn't cause {report}. Run the report's command at the commit, at its "
            "parent and at the commits after it: the output must be right in the parent, and never "
            "again."
        )
    still_open.remove(report)
    if still_open:
        return accepted(f"{report} is settled. Still open: {', '.join(still_open)}.")
    return cleared("Every report is settled.")
