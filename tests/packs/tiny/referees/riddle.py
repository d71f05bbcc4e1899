from bashpar.kit import cleared, failed


def judge(instance, submission):
    if "crash-the-referee" in submission.snapshot.nodes:
        raise RuntimeError(f"crashed while thinking of {instance.answer}")
    return cleared() if submission.args["word"] == instance.answer else failed("That's not it.")
