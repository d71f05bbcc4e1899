from bashpar.kit import Case, cleared, failed


def suite(instance, dice):
    numbers = [dice.between(10**6, 10**9) for _ in range(3)]
    return [Case(f"case {n}", str(n * instance.answer), stdin=f"{n}\n") for n in numbers]


def judge(instance, submission):
    for result in submission.results:
        if result.stdout.strip() != result.case.expected:
            return failed(f"Wrong on {result.case.name}.")
    return cleared()
