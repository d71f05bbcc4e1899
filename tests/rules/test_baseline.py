"""The baseline is the first official run or a better one before it, and no ruling worsens it."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.rules.boards import rank
from bashpar.rules.rulings import NO_RULINGS, Rulings, SeasonRuling, correct
from bashpar.rules.settings import DEFAULT_RULES, Rules
from bashpar.rules.standings import standing
from bashpar.wire import RoomCard, Scorecard
from tests.rules.test_board_properties import seasons
from tests.support.facts import official, repeat, run

JUNK = {"status": "catastrophic", "cleared": (False, False)}


def growth(runs, rules=DEFAULT_RULES, rulings=NO_RULINGS):
    [row] = rank("growth", [standing(runs, rules, rulings)])
    return row.mark, row.value, row.baseline and row.baseline.run


def chain(*subjects):
    common = {"manifest_sha256": "", "prev": "", "reason": "", "admin": "", "at": 0}
    return [SeasonRuling(number=n, **common, **each) for n, each in enumerate(subjects, start=1)]


def on_run(kind, run_id):
    return {"kind": kind, "entrant": "ada", "run": run_id}


def test_junk_answers_as_a_first_run_buy_no_growth_but_in_an_old_season():
    junk = run(1, 20, **JUNK)
    runs = [junk, repeat(junk, 2, **JUNK), *official(3, -6)]
    assert growth(runs) == ("official", 0, "ada-3")
    assert growth(runs, Rules()) == ("official", 26, "ada-1")


def test_withholding_a_repeat_buys_no_headroom():
    assert growth([run(1, -6), *official(2, 9), *official(3, -6)]) == ("official", 0, "ada-1")


def test_a_poor_run_that_is_confirmed_late_moves_nothing():
    poor, good = run(1, 20), run(2, -6)
    assert growth([poor, good, repeat(good, 3), repeat(poor, 4)]) == ("official", 0, "ada-2")


def test_an_entrant_without_an_official_run_is_listed_without_a_baseline():
    assert growth([run(1, 4)]) == ("provisional", None, None)


def test_the_baseline_waits_for_an_earlier_repeat_or_run():
    first = run(1, 9)
    waiting = [first, repeat(first, 2, publication="held"), *official(3, 0)]
    assert growth(waiting) == ("baseline pending", None, None)
    assert growth([run(1, -6, publication="held"), *official(2, 0)])[0] == "baseline pending"


def test_striking_a_thrown_baseline_takes_its_growth_and_striking_a_good_one_gives_none():
    struck = Rulings(chain(on_run("strike", "ada-1")))
    assert growth([*official(1, 20), *official(2, -6)], rulings=struck) == ("official", 0, "ada-2")
    runs = [*official(1, -6), *official(2, 20), *official(3, -6)]
    assert growth(runs, rulings=struck) == ("official", 0, "ada-1")


def test_a_struck_repeat_confirms_nothing_until_the_strike_is_lifted():
    strike, lift = on_run("strike", "ada-101"), on_run("lift", "ada-101")
    assert growth(official(1), rulings=Rulings(chain(strike)))[0] == "unconfirmed"
    assert growth(official(1), rulings=Rulings(chain(strike, lift)))[0] == "official"


@settings(max_examples=80)
@given(seasons(), st.data())
def test_a_baseline_never_moves_whatever_the_order_of_audits(runs, data):
    runs, seen, known = [replace(each, entrant="ada") for each in runs], [], None
    for fate in runs:
        seen.append(replace(fate, status="live", publication="pending", to_par=None))
        for index in data.draw(st.sets(st.integers(0, len(seen) - 1), max_size=4)):
            seen[index] = runs[index]
        folded = standing(seen, DEFAULT_RULES)
        now = folded and folded.baseline and folded.baseline.run
        assert known in (None, now)
        known = now


@settings(max_examples=80)
@given(seasons(), st.sampled_from([Rules(), DEFAULT_RULES]), st.data())
def test_no_ruling_makes_a_baseline_worse(runs, rules, data):
    runs = [replace(each, entrant="ada") for each in runs]
    on_runs = st.builds(
        on_run, st.sampled_from(["strike", "move-baseline"]), st.sampled_from([r.id for r in runs])
    )
    withdrawal = st.just({"kind": "withdraw", "course": "main", "rooms": (0,)})
    made = chain(*data.draw(st.lists(on_runs | withdrawal, min_size=1, max_size=3)))

    def score_under(rulings):
        on_rooms, corrections = [each for each in rulings if each.rooms], {}
        for each in filter(lambda each: each.correctable, runs):
            scores = zip((each.to_par, 0), each.cleared, strict=True)
            rooms = [RoomCard("", to_par, "", 3, cleared=cleared) for to_par, cleared in scores]
            card = Scorecard(each.status, each.to_par, 1, rooms)
            corrections[each.id] = correct(card, 0, on_rooms, lambda _: ())
        folded = standing(runs, rules, Rulings(rulings, {}, corrections))
        return folded and folded.baseline and folded.baseline.to_par

    before, after = score_under([]), score_under(made)
    assert before is None or after <= before
