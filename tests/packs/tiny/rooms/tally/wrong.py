from rooms.tally.solver import solve


def near_miss(brief, step):
    return solve(brief, 0)
