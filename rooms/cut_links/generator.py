"""A square mesh of routers, some of whose links are cut."""

import math
from collections.abc import Mapping

from bashpar.kit import Dice, Instance
from rooms.common.budgets import scarce_budget

_BRIEF = """\
A storm has cut fibres across the region. Traffic has routed itself around the damage, so nothing is
down, only slower. The monitoring system is on batteries and can send few pings. Find the cuts.

links.csv lists the {links} links of the {side} by {side} mesh, and the delay of each, which is the
same both ways.
- Exactly {cuts} links are cut. Any {cuts} are as likely as any others.
- A cut link carries nothing. Every other link has just its listed delay, and routers add none.

`ping` gives the exact total delay of the quickest working route between two routers, but not the
route. Name all the cut links with `dispatch_crews`. A wrong list of exactly {cuts} links is told
how many of them are cut.
"""


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    cuts = dials["cuts"]
    side = 1 + math.isqrt(10 * cuts)
    across = [(number, number + 1) for number in range(side * side) if (number + 1) % side]
    down = [(number, number + side) for number in range(side * (side - 1))]
    # Any link is quicker than any two, so a ping between its ends always shows whether it is cut.
    links = [[f"r{a}", f"r{b}", dice.between(100, 199)] for a, b in sorted(across + down)]
    cut = sorted(dice.sample(range(len(links)), cuts))
    table = "".join(f"{a},{b},{delay}\n" for a, b, delay in links)
    return Instance(
        brief=_BRIEF.format(links=len(links), side=side, cuts=cuts),
        files={"links.csv": f"router,neighbour,microseconds\n{table}"},
        evidence=[["links.csv"]],
        answer={"links": links, "cut": cut},
        budgets={"ping": scarce_budget(len(links) // 3, dials["scarcity"])},
    )
