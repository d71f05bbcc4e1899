from bashpar.kit import accepted, cleared, failed


def judge(instance, submission):
    entered = [each.args["code"] for each in submission.earlier if each.outcome == "accepted"]
    if submission.args["code"] not in instance.answer or submission.args["code"] in entered:
        return failed("That is no open code.")
    return cleared() if entered else accepted("One more.")
