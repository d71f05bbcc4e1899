"""From a heat of hosted agents to published figures and an audited bundle."""

import json
import zipfile

import pytest

from bashpar.audit.bundle import LEDGER
from bashpar.audit.tampering import rechain, rewritten
from bashpar.cli.audit import show_audit
from bashpar.formats.worlds.figures.shapes import TaskFigures
from bashpar.rules.ledger import verify_chain
from tests.support.backends import QUICKEST
from tests.support.hosted import book, finished, submit
from tests.support.league import League, eventually
from tests.support.provider import PRICES, MockProvider, Reply, call
from tests.support.worlds import freeze_tasks


def walk_or_give_up(asked):
    if not asked.tools:
        return Reply("OK.")
    if asked.model == "unlisted":
        return call("bash", command='standings give-up "too far"')
    return call("rest", seconds=40) if asked.results else call("travel", to=2)


@pytest.fixture(scope="module")
def heat(tmp_path_factory, postgres_server):
    home = tmp_path_factory.mktemp("heat")
    settings = {"sandbox": QUICKEST, "database_url": postgres_server.new_database()}
    with MockProvider() as provider, League.embedded(home, **settings) as league:
        provider.reset(walk_or_give_up)
        provider.configure(home, models=("mock", "unlisted"))
        list_prices(home, "mock")
        league.season = freeze_tasks(league, walk={"goal": "zone:2", "world": {"speed": 100}})
        entrants = [league.entrant(), league.entrant()]
        submit(entrants[0], harness="builtin", model="mock", effort="low")
        submit(entrants[1], harness="builtin", model="unlisted")
        finished(league, book(league, "heats", "walk", entrants, season=league.season))
        eventually(lambda: len(figures(league).attempts) == 2)
        yield league


def list_prices(home, *models):
    listed = {model: {"cost": PRICES} for model in models}
    (home / "api.json").write_text(json.dumps({"mock": {"models": listed}}))


def figures(league):
    return league.client().get(f"/v1/seasons/{league.season}/tasks/walk/figures", TaskFigures)


def test_entries_get_their_cost_and_an_unlisted_model_is_priced_later(heat):
    walker, quitter = figures(heat).rows
    assert (walker.entry.label, walker.entry.harness, walker.met) == ("mock · low", "builtin", 1)
    assert walker.cost_per_success == walker.cost_per_attempt > 0
    assert (quitter.entry.label, quitter.met, quitter.cost_per_attempt) == ("unlisted", 0, None)

    route = f"/v1/seasons/{heat.season}/figures/prices"
    assert list(heat.admin.post(route, None, dict).values()) == [None]
    list_prices(heat.home, "mock", "unlisted")
    (cost,) = heat.admin.post(route, None, dict).values()
    assert figures(heat).rows[1].cost_per_attempt == cost > 0
    assert heat.admin.post(route, None, dict) == {}


def test_a_bundle_audits_offline_and_a_doctored_sample_fails(heat, tmp_path, capsys):
    (run,) = (each.run for each in figures(heat).attempts if each.status == "cleared")
    honest, doctored = tmp_path / "honest.zip", tmp_path / "doctored.zip"
    heat.admin.download(f"/v1/runs/{run}/bundle", honest)
    key = heat.client().get("/v1/key", dict)["public_key"]
    assert show_audit(honest, key) == 0
    assert "the judge's samples give the recorded result" in capsys.readouterr().out

    with zipfile.ZipFile(honest) as source, zipfile.ZipFile(doctored, "w") as target:
        entries = list(verify_chain(source.read(LEDGER).splitlines()))
        early = [entry for entry in entries if entry.header.kind == "sample"][1]
        entries[early.header.seq] = rewritten(early, {}, {"zone": 2})
        for name in source.namelist():
            forged = b"".join(entry.line() for entry in rechain(entries))
            target.writestr(name, forged if name == LEDGER else source.read(name))
    assert show_audit(doctored, key) == 1
