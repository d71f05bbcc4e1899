from rooms.cluster.solver import solve


def near_miss(brief, step):
    return solve(brief, step, off_by=1)
