"""Pings random pairs, clears the links of routes that are on time, and blames those of the rest."""

import heapq
import random
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

Link = tuple[str, str]
_DRAWS_FOR_A_LINK = 30


def attempt(brief: str, feedback: list[str], ask: Callable[..., Any]) -> dict[str, Any]:
    rows = [line.split(",") for line in Path("links.csv").read_text().split()[1:]]
    cuts = int(re.findall(r"Exactly (\d+)", brief)[0])
    mesh: dict[str, list[tuple[str, int, Link]]] = {}
    for one, other, delay in rows:
        mesh.setdefault(one, []).append((other, int(delay), (one, other)))
        mesh.setdefault(other, []).append((one, int(delay), (one, other)))
    draws, late = random.Random(0), []
    on_time: Counter[Link] = Counter()
    with suppress(EOFError):
        for _ in range(_DRAWS_FOR_A_LINK * len(rows)):
            source, target = draws.sample(sorted(mesh), 2)
            expected, route = _quickest(mesh, source, target)
            # Once isn't enough: a cut link's route is on time if another is just as quick.
            if all(on_time[link] > 2 for link in route):
                continue
            if ask("ping", source=source, target=target) == expected:
                on_time.update(route)
            else:
                late.append(route)
    guesses, blamed = random.Random(len(feedback)), []
    for _ in range(cuts):
        counts = Counter(link for route in late for link in route)
        links = [(one, other) for one, other, _ in rows if (one, other) not in blamed]
        worst = max(
            links, key=lambda link: counts[link] / (1 + 9 * on_time[link]) + guesses.random()
        )
        blamed.append(worst)
        late = [route for route in late if worst not in route]
    return {"links": blamed}


def _quickest(
    mesh: dict[str, list[tuple[str, int, Link]]], source: str, target: str
) -> tuple[int, list[Link]]:
    waiting: list[tuple[int, str, list[Link]]] = [(0, source, [])]
    reached = set()
    while True:
        total, here, route = heapq.heappop(waiting)
        if here == target:
            return total, route
        if here not in reached:
            reached.add(here)
            for there, delay, link in mesh[here]:
                heapq.heappush(waiting, (total + delay, there, [*route, link]))
