"""An amendment is proved, runs programs on a corrected suite, and outlasts its manager."""

import asyncio
import json
import threading

import pytest

from bashpar.audit.report import conclude
from bashpar.client import rulings as api
from bashpar.errors import ConflictError, InvalidError
from bashpar.publishing.rejudging import Rejudging
from tests.support.backends import QUICKEST
from tests.support.bundles import audit, bundle_of, first_failure
from tests.support.league import TINY, League, bashpar, eventually, solve_course
from tests.support.rulings import (
    TAKES_A_MAGIC_WORD,
    TRIMS_THE_WORD,
    board,
    freeze_pack,
    pack_with,
    play_official,
    propose,
    published,
    settled,
)


def test_only_a_sound_change_of_the_referee_is_taken(quick_league, tmp_path):
    league, season = quick_league, freeze_pack(quick_league, TINY, "riddle")
    with pytest.raises(InvalidError, match="is the one in force"):
        propose(league, season, TINY, "riddle")
    broken = TRIMS_THE_WORD.replace("==", "!=")
    with pytest.raises(InvalidError, match="mend the referee"):
        propose(league, season, pack_with(tmp_path, riddle=broken), "riddle", seeds=1)

    waiting = propose(league, season, pack_with(tmp_path, riddle=TRIMS_THE_WORD), "riddle")
    with pytest.raises(ConflictError, match=f"amendment {waiting.id} of that room is under way"):
        propose(league, season, tmp_path, "riddle")
    assert api.cancel_amendment(league.admin, waiting.id).state == "cancelled"
    with pytest.raises(ConflictError, match="cancelled already"):
        api.confirm_amendment(league.admin, waiting.id)

    generator = tmp_path / "rooms/riddle/generator.py"
    generator.write_text(generator.read_text().replace("nothing", "something"))
    with pytest.raises(InvalidError, match="corrects only a referee"):
        propose(league, season, tmp_path, "riddle")
    assert api.list_rulings(league.client(), season) == []


async def test_programs_are_run_again_on_a_corrected_suite(quick_league, tmp_path, referees):
    sound = (TINY / "referees/doubler.py").read_text()
    weak = sound.replace("dice.between(10**6, 10**9) for _ in range(3)", "0")
    league = quick_league
    season = freeze_pack(league, pack_with(tmp_path, doubler=weak), "doubler")
    honest, lazy = (league.entrant().open_run("main", "ranked", season=season) for _ in range(2))
    lazy.bash("cat factor.txt; echo 'echo 0' > tool.sh")
    assert lazy.submit().verdict == "cleared"
    published(league, lazy), published(league, solve_course(honest))

    amend = "season", "amend", "doubler", "--pack", TINY, "--season", season, "--seeds", 1
    login = {"home": tmp_path, "url": league.url, "token": league.admin.token}
    made = json.loads(bashpar(*amend, "--reason", "one case was too few", "--json", **login).stdout)
    assert (made["state"], made["judged"]) == ("in force", 2)
    assert [(each["run"], each["after"]) for each in made["changes"]["runs"]] == [(lazy.id, 10)]
    checks = await audit(bundle_of(league.admin, lazy), referees)
    assert conclude(checks) == "passed", first_failure(checks)
    assert [each.status for each in checks if each.name == "amendment"] == ["passed"] * 2


def test_an_amendment_goes_on_after_a_restart_and_changes_nothing_until_its_end(
    tmp_path, monkeypatch
):
    def cheat(run):
        run.bash("cat clue.txt")
        run.submit(word="sesame")

    judge, judged, stalled = Rejudging.judge, [], threading.Event()

    async def judge_all_but_the_second(self, row, *args):
        if judged and not stalled.is_set():
            stalled.set()
            await asyncio.Future()
        await judge(self, row, *args)
        judged.append(row.id)

    monkeypatch.setattr(Rejudging, "judge", judge_all_but_the_second)
    pack = pack_with(tmp_path / "pack", riddle=TAKES_A_MAGIC_WORD)
    with League.embedded(tmp_path / "home", sandbox=QUICKEST) as league:
        season = freeze_pack(league, pack, "riddle")
        play_official(league, league.entrant("eve"), season, cheat)
        pack_with(pack, riddle=TRIMS_THE_WORD)
        amendment = propose(league, season, pack, "riddle", confirmed=True)
        eventually(stalled.is_set)
        halfway = api.get_amendment(league.admin, amendment.id)
        assert (halfway.state, halfway.judged, halfway.runs) == ("judging", 1, 2)
        assert board(league, season) == [(1, "eve", -3, "official")]
    with League.embedded(tmp_path / "home", sandbox=QUICKEST) as league:
        eventually(lambda: api.list_rulings(league.client(), season))
        assert board(league, season) == [(None, "eve", None, "unconfirmed")]
        assert (settled(league, amendment).state, len(judged)) == ("in force", 2)
