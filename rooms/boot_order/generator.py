"""Services that each need at most one other to be up before they start."""

from collections.abc import Mapping

from bashpar.kit import Dice, Instance
from rooms.common.budgets import scarce_budget

_AREAS = """audit billing cart catalog chat fraud geo identity ledger mail media orders payroll
pricing reports returns reviews search shipping stock"""
_ROLES = """agent api broker cache cron db feed gateway index keeper loader monitor proxy queue
relay router store sync web worker"""
_SERVICES = [f"{area}-{role}" for area in _AREAS.split() for role in _ROLES.split()]

_BRIEF = """\
The data centre has to be able to start from cold, and nobody wrote down which service needs which.
Operations allows a few drills on the standby site, whose dashboard shows only a count. Recover the
dependencies.

services.txt lists the {count} services.
- Each needs either one other service or none, and there are no cycles. Any such arrangement is as
  likely as any other: the names tell nothing.
- A service comes up if it needs none, or if the one that it needs is up when it is started.
  Otherwise it stays down for the rest of the drill, even if that one comes up later.

`drill` stops everything, starts the services that you list in order, each at most once, and tells
how many came up. Send all the dependencies with `submit_dependencies`. A wrong answer is told for
how many of the {count} services it is right.
"""


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    count = dials["services"]
    services = sorted(dice.sample(_SERVICES, count))
    return Instance(
        brief=_BRIEF.format(count=count),
        files={"services.txt": "".join(f"{service}\n" for service in services)},
        evidence=[["services.txt"]],
        answer={"services": services, "needs": _forest(dice, services)},
        budgets={"drill": scarce_budget(5 * count // 3, dials["scarcity"])},
    )


def _forest(dice: Dice, services: list[str]) -> dict[str, str]:
    """Draw uniformly, by the first visits of a random walk from "none" (Aldous-Broder)."""
    places, here = ["", *services], ""
    came_from = {"": ""}
    while len(came_from) < len(places):
        there = dice.pick(places)
        came_from.setdefault(there, here)
        here = there
    return {service: came_from[service] for service in services if came_from[service]}
