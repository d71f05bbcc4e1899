from pathlib import Path


def solve(brief, step):
    return {"word": Path("clue.txt").read_text().strip()[::-1]}
