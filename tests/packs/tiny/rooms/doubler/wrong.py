from pathlib import Path


def near_miss(brief, step):
    factor = int(Path("factor.txt").read_text())
    Path("tool.sh").write_text(f"read n; echo $((n * {factor} + 1))\n")
    return {}
