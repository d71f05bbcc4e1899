from pathlib import Path


def solve(brief, step):
    factor = int(Path("factor.txt").read_text())
    Path("tool.sh").write_text(f"read n; echo $((n * {factor}))\n")
    return {}
