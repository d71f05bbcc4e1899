import json
import math

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.rules.samples import Sample
from bashpar.rules.world_result import Checkpoint, Tally, WorldRules, world_result, xp_by_time

START = Sample(0, total_xp=1000, deaths=2)
HARDCORE = WorldRules("level:5", 3600, hardcore=True)


def at(seconds, xp=0, deaths=0, **facts):
    return Sample(seconds, total_xp=1000 + xp, deaths=2 + deaths, saved_at=int(seconds), **facts)


def judge(rules, *samples):
    return world_result(rules, [START, *samples])


def test_the_time_is_that_of_the_first_sample_to_meet_the_goal():
    result = judge(WorldRules("zone:7", 60), at(15), at(30, 40, zone=7), at(45, 90, zone=7))
    assert (result.end, result.met_seconds, result.play_seconds) == ("met", 30, 30)
    assert (result.xp_earned, result.score) == (40, None)


def test_a_sample_at_the_limit_counts_and_a_later_one_does_not():
    rules = WorldRules("zone:7", 60)
    assert judge(rules, at(60, zone=7)).met
    assert judge(rules, at(60)).end == "out_of_time"
    late = judge(rules, at(45, 10), at(60.5, 99, zone=7))
    assert (late.end, late.met, late.play_seconds, late.xp_earned) == ("out_of_time", False, 60, 10)


def test_checkpoints_count_in_any_order_and_from_the_start():
    places = (Checkpoint("far", zone=3), Checkpoint("near", zone=2), Checkpoint("home", zone=1))
    tally = Tally(WorldRules("checkpoints", 600, places), at(0, zone=1))
    ends = [tally.add(at(15 * n, zone=zone)) for n, zone in enumerate([2, 1, 9, 3], start=1)]
    assert ends == [None, None, None, "met"]
    assert tally.result().checkpoints_reached == ("home", "near", "far")


def test_a_point_is_reached_within_its_radius_on_its_own_map():
    circle = Checkpoint("well", map=0, x=10, y=10, radius=5)
    assert circle.reached_by(Sample(0, x=13, y=14, z=99))
    assert not circle.reached_by(Sample(0, x=13, y=14.1))
    assert not circle.reached_by(Sample(0, map=1, x=10, y=10))
    assert not Checkpoint("top", map=0, x=0, y=0, z=50, radius=5).reached_by(Sample(0))


def test_a_score_that_is_met_ends_the_run_and_is_taken_over_the_time_played():
    result = judge(WorldRules("score:3000", 7200), at(900, 500), at(1800, 1500), at(2700, 9999))
    assert (result.end, result.met_seconds, result.score) == ("met", 1800, (3000 + 4000) / 2)


def test_a_burst_and_a_quick_stop_win_nothing():
    result = judge(WorldRules("score:3000", 7200), at(15, 500))
    assert (result.end, result.met, result.score) == (None, False, (250 + 2000) / 2)


@pytest.mark.parametrize(
    ("last", "xp"),
    [
        pytest.param(at(30, 70, deaths=1, dead=True), 70, id="still dead: all XP came before"),
        pytest.param(at(30, 70, dead=True), 70, id="the counter is not saved yet"),
        pytest.param(at(30, 70, deaths=1), 50, id="revived: the XP may have come after"),
        pytest.param(at(30, 70, deaths=2, dead=True), 50, id="died twice"),
    ],
)
def test_hardcore_keeps_the_xp_from_before_the_first_death(last, xp):
    result = judge(HARDCORE, at(15, 50), last, at(45, 999, level=5))
    assert (result.end, result.xp_earned, result.play_seconds, result.met) == (
        "died",
        xp,
        30,
        False,
    )


def test_hardcore_does_not_take_a_goal_that_came_with_the_death():
    assert not judge(HARDCORE, at(15, deaths=1, level=5)).met


def test_hardcore_plays_on_after_its_goal():
    result = judge(HARDCORE, at(15, 50, level=5), at(3600, 900, level=6))
    assert (result.end, result.met_seconds, result.xp_earned) == ("out_of_time", 15, 900)


def test_other_runs_count_each_death_once_and_go_on():
    samples = at(15, dead=True), at(30, deaths=1, dead=True), at(45, deaths=1), at(60, deaths=3)
    result = judge(WorldRules("level:5", 600), *samples)
    assert (result.end, result.deaths) == (None, 3)


def test_time_offline_or_paused_is_not_a_missed_save():
    rules = WorldRules("level:5", 3600)
    assert judge(rules, Sample(15, online=False), Sample(900, online=False)).warning is None
    assert judge(rules, Sample(15, online=False), Sample(900), Sample(930)).warning is None
    assert judge(rules, *[Sample(15)] * 99).warning is None
    assert "for 900 s without a save" in judge(rules, Sample(900), at(915)).warning


@pytest.mark.parametrize(
    ("rules", "samples", "message"),
    [
        (WorldRules("level:5", 60), [at(0, level=5)], "already meets the goal level:5"),
        (WorldRules("checkpoints", 60, (Checkpoint("a", 1),)), [at(0, zone=1)], "already meets"),
        (WorldRules("achpoints:10", 60), [START], r"Achievement\.dbc"),
        (HARDCORE, [at(0, dead=True)], "dead character"),
        (HARDCORE, [], "no samples"),
        (HARDCORE, [at(15)], "not at the start"),
        (HARDCORE, [START, at(30), at(15)], "went back"),
        (HARDCORE, [START, Sample(math.nan)], "went back"),
    ],
)
def test_unplayable_starts_and_disordered_samples_are_refused(rules, samples, message):
    with pytest.raises(InvalidError, match=message):
        world_result(rules, samples)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: WorldRules("win", 60), "valid forms"),
        (lambda: WorldRules("level:5", 0), "time limit"),
        (lambda: WorldRules("level:5", math.inf), "finite"),
        (lambda: WorldRules("level:5", 60, sample_seconds=0), "above 0"),
        (lambda: WorldRules("checkpoints", 60), "at least one checkpoint"),
        (lambda: WorldRules("checkpoints", 60, (Checkpoint("a", 1),) * 2), "share a name"),
        (lambda: Checkpoint("a"), "either a zone"),
        (lambda: Checkpoint("a", zone=1, radius=5), "either a zone"),
        (lambda: Checkpoint("a", x=0, y=0, radius=5), "either a zone"),
        (lambda: Checkpoint("a", map=0, x=0, y=0, radius=0), "radius"),
    ],
)
def test_nonsense_rules_are_refused(build, message):
    with pytest.raises(InvalidError, match=message):
        build()


def test_the_rules_say_what_ranks():
    assert WorldRules("level:5", 60).ranking == "time"
    assert WorldRules("score:5", 60).ranking == "score"
    assert WorldRules("score:5", 60, hardcore=True).ranking == "xp"


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from([HARDCORE, WorldRules("score:9000", 3000), WorldRules("skill:1:99", 3000)]),
    st.lists(st.tuples(st.floats(0, 400), st.integers(0, 900), st.integers(0, 99)), max_size=30),
    st.integers(1, 9),
)
def test_the_audit_and_the_chart_agree_with_live_play(rules, moves, stride):
    tally, samples, seconds, xp = Tally(rules, START), [START], 0, 0
    for gap, gain, luck in moves:
        seconds, xp = seconds + gap, xp + gain
        samples.append(at(seconds, xp, dead=luck == 50, skills=((1, luck),)))
        tally.add(samples[-1])
        live = tally.result()
        stored = json.dumps([sample.to_payload() for sample in samples])
        assert world_result(rules, msgspec.json.decode(stored, type=list[Sample])) == live
        curve = xp_by_time([*samples[:-1:stride], samples[-1]], live)
        assert curve[-1] == (live.play_seconds, live.xp_earned)
        assert curve[0] == (0, 0) or not live.play_seconds
        assert [list(axis) for axis in zip(*curve, strict=True)] == [
            sorted(axis) for axis in zip(*curve, strict=True)
        ]


def test_a_live_runs_curve_keeps_xp_once_it_is_earned():
    assert xp_by_time([START, at(15, 70), at(30, 20)], None) == [(0, 0), (15, 70), (30, 70)]
    assert xp_by_time([], None) == []
