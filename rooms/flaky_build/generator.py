"""A build that some pairs of flags break, though not every time."""

from collections.abc import Mapping

from bashpar.kit import Dice, Instance
from rooms.common.budgets import scarce_budget

RED_WITH_CONFLICT = 0.75
RED_WITHOUT = 0.05

_WAYS = """async batched buffered cached chunked compact concurrent deferred direct dynamic eager
fast fused hashed incremental indexed inline lazy legacy local mapped native packed paged parallel
pinned pooled preloaded remote sampled sharded shared signed sorted sparse static streamed strict
threaded typed"""
_PARTS = """alloc assets auth bundles codegen config crypto debuginfo deps dns docs events fonts gc
headers http images imports io json linker locale locks logs macros metrics modules parser plugins
queues regex render routes schema sockets sql symbols timers tls tracing"""
_FLAGS = [f"{way}_{part}" for way in _WAYS.split() for part in _PARTS.split()]

_BRIEF = """\
The nightly build has been red on and off since the feature flags were switched on, and the CI
cluster has little time to spare. Find the flags that conflict.

flags.txt lists the {flags} flags. This much is known:
- The number of conflicting pairs is exactly {conflicts}. No flag is in two pairs, and any such
  choice of pairs is as likely as any other: the names tell nothing.
- A build with both flags of at least one pair on is red {with_conflict:.0%} of the time, however
  many pairs are on. Any other build is still red {without:.0%} of the time. Every run is a new,
  independent draw.

`ci_run` builds once with the flags that you choose. Report all the pairs with `report_conflicts`. A
wrong report of exactly that many pairs is told how many of them are right.
"""


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    conflicts = dials["conflicts"]
    flags = sorted(dice.sample(_FLAGS, 16 * conflicts))
    guilty = dice.sample(flags, 2 * conflicts)
    pairs = sorted(sorted(guilty[start : start + 2]) for start in range(0, len(guilty), 2))
    brief = _BRIEF.format(
        flags=len(flags), conflicts=conflicts, with_conflict=RED_WITH_CONFLICT, without=RED_WITHOUT
    )
    return Instance(
        brief=brief,
        files={"flags.txt": "".join(f"{flag}\n" for flag in flags)},
        evidence=[["flags.txt"]],
        answer={"flags": flags, "pairs": pairs},
        budgets={"ci_run": scarce_budget(24 * conflicts, dials["scarcity"])},
    )
