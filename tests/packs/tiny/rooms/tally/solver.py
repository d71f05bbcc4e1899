from pathlib import Path


def solve(brief, step):
    return {"code": Path("codes.txt").read_text().split()[step][::-1]}
