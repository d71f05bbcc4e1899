from rooms.riddle.solver import solve


def near_miss(brief, step):
    return {"word": solve(brief, step)["word"][:-1] + "z"}
