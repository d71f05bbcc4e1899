from bashpar.kit import Budget, Instance


def generate(dice, dials):
    budgets = {"compare": Budget(20 - dials["budget"], refill=3)}
    files = {"most.txt": str(1 << 20)}
    return Instance("Find it.", files, [["most.txt"]], dice.below(1 << 20), budgets=budgets)
