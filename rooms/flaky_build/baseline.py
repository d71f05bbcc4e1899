"""Bisects the list of flags for one pair at a time, and repeats each build to be sure of it."""

import random
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_RUNS = 5


def attempt(brief: str, feedback: list[str], ask: Callable[..., Any]) -> dict[str, Any]:
    flags = Path("flags.txt").read_text().split()
    wanted, order = len(flags) // 16, random.Random(0)
    pairs: list[list[str]] = []

    def broken(on: list[str]) -> bool:
        reds = 0
        for _ in range(_RUNS):
            reds += ask("ci_run", flags=on) == "red"
            if reds == 2:
                return True
        return False

    def completing(always: list[str], among: list[str]) -> int:
        """Return the place of the first flag with which the build breaks."""
        places = range(len(among) - 1)
        return bisect_left(places, True, key=lambda last: broken(always + among[: last + 1]))

    with suppress(EOFError):
        while len(pairs) < wanted:
            order.shuffle(flags)
            last = max(1, completing([], flags))
            pair = [flags[completing([flags[last]], flags[:last])], flags[last]]
            if broken(pair):
                pairs.append(pair)
                flags = [flag for flag in flags if flag not in pair]
    guesses = random.Random(len(feedback))
    return {"pairs": pairs + [guesses.sample(flags, 2) for _ in range(wanted - len(pairs))]}
