"""Starts a chain that is known to come up, and tries each unplaced service at its end."""

import random
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


def attempt(brief: str, feedback: list[str], ask: Callable[..., Any]) -> dict[str, Any]:
    services = Path("services.txt").read_text().split()
    unplaced, needs = list(services), {}
    chains: list[list[str]] = [[]]
    with suppress(EOFError):
        for chain in chains:
            for service in list(unplaced):
                if ask("drill", order=[*chain, service]) > len(chain):
                    unplaced.remove(service)
                    chains.append([*chain, service])
                    if chain:
                        needs[service] = chain[-1]
    guesses = random.Random(len(feedback))
    return {"needs": needs | {service: guesses.choice(services) for service in unplaced}}
