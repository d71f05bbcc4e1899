from bashpar.kit import cleared, failed


def judge(instance, submission):
    snapshot = submission.snapshot
    if snapshot.text("data/PG_VERSION") != "15\n":
        return failed("The cluster is gone.")
    if snapshot.probes["crates"].output.strip() != str(instance.answer):
        return failed("The count is wrong.")
    return cleared()
