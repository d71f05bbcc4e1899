from bashpar.kit import InvalidQuestionError, Planted, cleared, failed


def measure(answer, question):
    if question.args["to"] == -13:
        raise RuntimeError(f"crashed while thinking of {answer}")
    if question.args["to"] < 0:
        raise InvalidQuestionError("the number isn't negative")
    return {"below": answer < question.args["to"], "ticket": question.dice.hex(8)}


def judge(instance, submission):
    return cleared() if submission.args["number"] == instance.answer else failed("No.")


def planted(instance):
    return Planted({"number": instance.answer})


def near_miss(instance):
    return Planted({"number": instance.answer + 1})
