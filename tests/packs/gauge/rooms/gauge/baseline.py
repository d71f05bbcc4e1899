from contextlib import suppress
from pathlib import Path


def attempt(brief, feedback, ask):
    low, high = 0, int(Path("most.txt").read_text())
    with suppress(EOFError):
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if ask("compare", to=middle)["below"] else (middle, high)
        return {"number": low}
    return {"number": -1 - len(feedback)}
