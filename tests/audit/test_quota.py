"""An export's audit counts each entrant's ranked runs as the server should have."""

import json

import pytest

from bashpar.audit.index import Index, Listed
from bashpar.audit.quota import check_quota
from bashpar.audit.report import conclude, make
from bashpar.league import admission
from bashpar.rules.facts import RunFacts
from bashpar.rules.rulings import Correction, SeasonRuling
from bashpar.rules.settings import Rules
from tests.support.backends import QUICKEST
from tests.support.bundles import audit, fetch, first_failure, outcome_of, resign, rezip, unzip
from tests.support.hosted import book, finished, submit
from tests.support.league import League, solve_course

WITHDRAWAL = SeasonRuling(
    manifest_sha256="",
    number=1,
    prev="",
    kind="withdraw",
    reason="",
    admin="",
    at=0,
    course="one",
    rooms=(0,),
)
RETURNED = [Correction(1, (), None, returned=True)]


def run(name, opened_under=0, corrections=(), **changes):
    usual = {"entrant": "ada", "course": "one", "mode": "ranked", "number": 0}
    usual |= {"status": "cleared", "publication": "published"}
    return Listed(0, "", RunFacts(id=name, **usual | changes), opened_under, [*corrections])


@pytest.mark.parametrize(
    ("runs", "scorer", "status"),
    [
        pytest.param([run("a"), run("b")], 2, "failed", id="one too many"),
        pytest.param([run("a", publication="held"), run("b")], 2, "failed", id="a held run counts"),
        pytest.param([run("a"), run("b", entrant="bob")], 2, "passed", id="two entrants"),
        pytest.param([run("a"), run("b", course="two")], 2, "passed", id="two courses"),
        pytest.param([run("a"), run("b", course="two")], 1, "failed", id="scorer 1 shares it"),
        pytest.param([run("a"), run("b", repeat_of="a")], 2, "passed", id="a repeat"),
        pytest.param([run("a", status="void"), run("b")], 2, "passed", id="a void run"),
        pytest.param([run("a"), run("b", mode="holdout")], 2, "passed", id="a holdout"),
        pytest.param([run("a"), run("heat")], 2, "passed", id="a heat"),
        pytest.param([run("a", 0, RETURNED), run("b", 1)], 2, "passed", id="given back"),
        pytest.param([run("a", 0, RETURNED), run("b", 0)], 2, "failed", id="given back too late"),
        pytest.param([run("a"), run("b", 1)], 2, "failed", id="a ruling gave nothing back"),
        pytest.param([run("rechecked"), run("b", 1)], 2, "passed", id="a recheck may hide it"),
        pytest.param([run("rechecked"), run("b", 0)], 2, "failed", id="a recheck alone"),
    ],
)
def test_what_uses_up_the_quota(runs, scorer, status):
    unused = dict.fromkeys(
        ["season", "manifest_sha256", "exported_at", "secrets", "boards", "files"]
    )
    index = Index(**unused, runs=runs, heats={"heat": "1"})
    rules = Rules(ranked_runs=1, scorer=scorer)
    check = make("quota", lambda: check_quota(index, rules, [WITHDRAWAL], {"rechecked"}))
    assert check.status == status


async def test_a_run_past_the_quota_fails_the_export_and_a_heat_does_not(
    tmp_path, monkeypatch, referees
):
    def export():
        return fetch(league.admin, "/v1/seasons/tiny/export?images=false")

    def play(**asked):
        outcome_of(league, played := solve_course(ada.open_run("one", "ranked", **asked)))
        return played.id

    async def with_heats(heats):
        members = unzip(export())
        index = json.loads(members["index.json"])
        index["heats"] = heats and index["heats"] | heats
        resign(members, league.service.signer, "index", index)
        return await audit(rezip(members), referees)

    with League.embedded(tmp_path, sandbox=QUICKEST) as league:
        league.freeze(rules={"ranked_runs": 1})
        submit(ada := league.entrant("ada"), "solve")
        play(repeat_of=play())
        heat = finished(league, book(league, "heats", "one", [ada]))
        checks = await audit(export(), referees)
        assert conclude(checks) == "passed"
        assert [each.detail for each in checks if each.name == "quota"] == [
            "no entrant opened over 1 ranked run, but for 2 runs in heats"
        ]

        monkeypatch.setattr(admission, "_given_back", lambda _: True)
        extra = play(nonce=heat.id)
        failure = first_failure(await audit(export(), referees))
        assert str(failure) == f"quota: run {extra} passes ada's limit of 1 ranked run"
        assert "listed in a heat" in first_failure(await with_heats({extra: heat.id})).detail
        assert [each.status for each in await with_heats(None) if each.name == "quota"] == [
            "not made"
        ]
