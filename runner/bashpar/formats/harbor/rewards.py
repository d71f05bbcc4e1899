"""Reading what a verifier wrote. The attempt's code has run beside it, so all of it is hostile."""

import json
import math
from xml.parsers import expat

REWARD_BYTES = 16 << 10
_NOT_PASSED = ("failure", "error", "skipped")


class NoRewardError(Exception):
    """Says why there is no reward."""


def parse_reward(name: str, content: bytes) -> dict[str, float]:
    """Read reward.json or reward.txt."""
    nonsense = NoRewardError(f"{name} holds no reward: {content[:80]!r}")
    if len(content) > REWARD_BYTES:
        raise nonsense
    try:
        value = json.loads(content) if name.endswith(".json") else float(content.decode())
        table = value if isinstance(value, dict) else {"reward": value}
        if table and all(isinstance(n, int | float) and math.isfinite(n) for n in table.values()):
            return {key.encode(errors="replace").decode(): float(n) for key, n in table.items()}
    except (ValueError, OverflowError, RecursionError):
        pass
    raise nonsense


def is_full(rewards: dict[str, float]) -> bool:
    """`reward` decides if it is there. Otherwise each figure must be 1."""
    return rewards["reward"] == 1 if "reward" in rewards else set(rewards.values()) == {1}


def passed_tests(report: bytes) -> set[str]:
    """Name the tests that passed in a JUnit report, with all their parameters together.

    Parameters are left out because they can come from the solution, such as its files' names.
    """
    seen: list[str] = []
    spoiled: set[str] = set()

    def on_element(name: str, attributes: dict[str, str]) -> None:
        if name == "testcase":
            test = attributes.get("name", "").partition("[")[0]
            seen.append(f"{attributes.get('classname', '')}::{test}")
        elif name in _NOT_PASSED:
            spoiled.update(seen[-1:])

    def refuse(*_: object) -> None:
        raise expat.ExpatError("a report declares no entities")

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = on_element, refuse
    try:
        parser.Parse(report, True)
    except expat.ExpatError:
        return set()
    return set(seen) - spoiled
