from dataclasses import replace
from itertools import product
from typing import get_args

import pytest

from bashpar.errors import ForbiddenError, UnauthorizedError
from bashpar.rules.access import (
    DAY_SECONDS,
    Part,
    Subject,
    Viewer,
    has_power,
    may_see,
    require_power,
    require_sight,
)

VIEWERS = {
    "anyone": None,
    "own-free": Viewer("ada", "entrant", "free"),
    "own-member": Viewer("ada", "entrant", "member"),
    "own-unlimited": Viewer("ada", "entrant", "unlimited"),
    "free": Viewer("bo", "entrant", "free"),
    "member": Viewer("bo", "entrant", "member"),
    "unlimited": Viewer("bo", "entrant", "unlimited"),
    "auditor": Viewer("cy", "auditor", "free"),
    "admin": Viewer("di", "admin", "free"),
}
ALL = set(VIEWERS)
STAFF = {"auditor", "admin"}
OWNERS = STAFF | {"own-free", "own-member", "own-unlimited"}
PAYING_OWNERS = OWNERS - {"own-free"}
EARLY = PAYING_OWNERS | {"unlimited"}
RUN = Subject(owner="ada", mode="ranked", live=False, opened_at=0, ledger_open_days=30)


def who_sees(part, day, **changes):
    run = replace(RUN, **changes)
    return {name for name in VIEWERS if may_see(VIEWERS[name], part, run, day * DAY_SECONDS)}


@pytest.mark.parametrize(
    ("part", "run", "before_day_30", "from_day_30"),
    [
        ("total", {}, ALL, ALL),
        ("film", {"live": True}, ALL, ALL),
        ("room", {"live": True}, OWNERS, OWNERS),
        ("agent_log", {}, OWNERS, OWNERS),
        ("give_up_reason", {}, OWNERS | EARLY, ALL),
        ("ledger", {}, EARLY, ALL),
        ("ledger", {"revealed": True}, EARLY, ALL),
        ("ledger", {"live": True}, PAYING_OWNERS, OWNERS),
        ("ledger", {"mode": "practice"}, OWNERS | EARLY, ALL),
        ("ledger", {"mode": "holdout", "revealed": True}, EARLY, ALL),
        ("seed", {}, STAFF, STAFF),
        ("seed", {"live": True, "repeat_over": True}, STAFF, STAFF),
        ("seed", {"repeat_over": True}, ALL, ALL),
        ("seed", {"revealed": True}, ALL, ALL),
        ("seed", {"mode": "practice"}, OWNERS | EARLY, ALL),
        ("bundle", {}, STAFF, STAFF),
        ("bundle", {"repeat_over": True}, EARLY, ALL),
        ("bundle", {"mode": "practice"}, OWNERS | EARLY, ALL),
    ],
)
def test_the_access_table(part, run, before_day_30, from_day_30):
    assert [who_sees(part, day, **run) for day in (0, 29, 29.999)] == [before_day_30] * 3
    assert who_sees(part, 30, **run) == from_day_30


@pytest.mark.parametrize("part", [part for part in get_args(Part) if part != "total"])
def test_a_holdout_is_sealed_from_every_entrant_and_tier(part):
    for day, live, over in product([0, 29, 30, 400], [True, False], [True, False]):
        assert who_sees(part, day, mode="holdout", live=live, repeat_over=over) == STAFF
    assert who_sees("total", 0, mode="holdout") == ALL


def test_a_refusal_says_when_the_ledger_opens():
    with pytest.raises(ForbiddenError, match=r"1970-01-31 at 00:00 UTC.*member"):
        require_sight(VIEWERS["own-free"], "ledger", RUN, now=0)
    with pytest.raises(UnauthorizedError):
        require_sight(None, "ledger", RUN, now=0)


@pytest.mark.parametrize(
    ("power", "holders"),
    [("compete", ALL - STAFF - {"anyone"}), ("oversee", STAFF), ("administer", {"admin"})],
)
def test_powers(power, holders):
    assert {name for name in VIEWERS if has_power(VIEWERS[name], power)} == holders
    for name in ALL - holders:
        with pytest.raises(UnauthorizedError if name == "anyone" else ForbiddenError):
            require_power(VIEWERS[name], power)
