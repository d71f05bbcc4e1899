"""Quotas, repeats, and closing a season."""

import pytest

from bashpar.errors import ConflictError, ForbiddenError
from bashpar.rules.seeds import commitment, ranked_seed
from tests.support.league import eventually
from tests.support.records import alter_run, new_season, record_official, record_repeat, record_run

VOID = {"status": "void", "cleared": []}


def close(club, season):
    return club.admin.post(f"/v1/seasons/{season}/close", None, dict)


def test_the_quota_counts_only_ranked_tries_whatever_the_tier(club):
    season, ada = new_season(club, rules={"ranked_runs": 2}), club.entrant(tier="unlimited")

    def left():
        me = ada.get(f"/v1/me?season={season}", dict)
        return me["ranked_runs_left"], "main" in me["baseline_next"]

    record_run(club, season, ada.name, mode="practice")
    record_run(club, season, ada.name, **VOID)
    assert left() == (2, True)
    record_official(club, season, ada.name, course="one")
    assert left() == (2, True)
    assert ada.get(f"/v1/me?season={season}", dict)["ranked_runs_left_on"]["one"] == 1
    record_official(club, season, ada.name)
    assert left() == (1, False)
    last = record_run(club, season, ada.name, publication="held")
    assert left() == (0, False)
    with pytest.raises(ConflictError, match="limit of 2 ranked runs on main"):
        ada.open_run("main", "ranked", season=season)
    ada.open_run("one", "ranked", season=season).give_up("it has a quota of its own")
    assert record_repeat(club, last)


def test_one_ranked_run_is_open_at_a_time(club, season):
    ada = club.entrant()
    live = ada.open_run("one", "ranked", season=season)
    with pytest.raises(ConflictError, match=f"{live.id} is still live"):
        ada.open_run("two", "ranked", season=season)
    assert [run["id"] for run in ada.get(f"/v1/runs?season={season}&status=live", list)] == [
        live.id
    ]
    live.give_up("done")


def test_a_run_has_one_repeat_on_its_own_seed_with_its_own_agent(club, season):
    runs, agent = club.service.run_queries, {"name": "a", "version": 1}
    first = record_run(club, season, "ada", agent=agent)
    record_repeat(club, first, **VOID)
    repeat = record_repeat(club, first, agent=agent | {"version": 2})
    assert (runs.get(repeat).seed, runs.get(repeat).agent) == (runs.get(first).seed, agent)
    with pytest.raises(ConflictError, match="one repeat"):
        record_repeat(club, first)
    for unrepeatable in repeat, record_run(club, season, "ada", **VOID):
        with pytest.raises(ConflictError, match="only a ranked run"):
            record_repeat(club, unrepeatable)

    remote = record_run(club, season, "ada")
    with pytest.raises(ConflictError, match="no hosted agent"):
        record_repeat(club, remote, agent=agent)
    with pytest.raises(ForbiddenError):
        record_run(club, season, "bo", repeat_of=remote)


def test_a_seed_is_hidden_until_no_repeat_can_use_it(club, season):
    ada = club.entrant(tier="unlimited")
    first = record_run(club, season, ada.name)

    def shown(run):
        return ada.get(f"/v1/runs/{run}/summary", dict)["seed"] is not None

    void = record_repeat(club, first, **VOID)
    assert not shown(first)
    assert not shown(void)
    held = record_repeat(club, first, publication="held")
    assert not any(map(shown, [first, void, held]))
    alter_run(club.service, held, publication="published")
    assert all(map(shown, [first, void, held]))


def test_closing_waits_for_repeats_and_held_runs_and_then_reveals(club, season):
    first = record_run(club, season, "ada")
    assert close(club, season)["waiting_for"].startswith("repeats, until")
    with pytest.raises(ConflictError, match="closed to new ranked runs"):
        record_run(club, season, "bo")
    held = record_repeat(club, first, publication="held")
    view = close(club, season)
    assert (view["state"], view["secret"]) == ("closing", None)
    assert held in view["waiting_for"]

    alter_run(club.service, held, publication="published")
    secret = eventually(lambda: club.client().get(f"/v1/seasons/{season}", dict)["secret"])
    assert commitment(secret) == view["manifest"]["commitment"]
    assert ranked_seed(secret, "main", "ada", 1, "") == club.service.run_queries.get(first).seed
    public = club.client().get(f"/v1/seasons/{season}", dict)
    assert ("sealed" in public["pins"], public["holdout_secrets"]) == (False, {})


def test_no_repeat_opens_after_the_window(club):
    season = new_season(club, rules={"repeat_window_hours": 0})
    first = record_run(club, season, "ada")
    held = record_run(club, season, "bo", publication="held")
    assert close(club, season)["state"] == "closing"
    with pytest.raises(ConflictError, match="window for repeats"):
        record_repeat(club, first)
    alter_run(club.service, held, publication="published")
    assert close(club, season)["state"] == "closed"
    with pytest.raises(ConflictError, match="secret is public"):
        record_repeat(club, first)
