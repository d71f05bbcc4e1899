import copy
import math

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.formats.worlds.island.engine import actions, worker
from bashpar.formats.worlds.island.engine.character import BAG_KINDS, LEVEL_CAP, xp_to_leave
from bashpar.formats.worlds.island.engine.game import LONGEST_QUEUE_SECONDS, Game
from bashpar.formats.worlds.island.engine.items import ITEMS, TONIC
from bashpar.kit.packing import pack, unpack
from tests.support.island import DESCRIPTION


class Session:
    """Plays one action after another, with no time between them."""

    def __init__(self, seed="test", **start):
        self.game, self.now = Game(seed, **start), 0

    def __call__(self, tool, **args):
        reply = self.game.act(tool, args, self.now)
        self.now = reply.ready_at
        return reply.body

    @property
    def you(self):
        return self.game.character_at(self.now)


def test_an_action_has_no_effect_until_it_is_over():
    game = Game("test")
    arrival = game.act("travel", {"to": 2}, 10).ready_at
    assert game.character_at(arrival - 0.01).zone == 1
    assert game.character_at(arrival).zone == 2


def test_actions_sent_together_run_in_turn_up_to_a_limit():
    game = Game("test")
    replies = [game.act("rest", {"seconds": 40}, 0) for _ in range(5)]
    assert [reply.ready_at for reply in replies] == [40, 80, 120, 160, 0]
    assert str(LONGEST_QUEUE_SECONDS) in replies[-1].body["message"]


def test_no_reply_comes_sooner_than_what_it_shows():
    game = Game("test")
    arrival = game.act("travel", {"to": 2}, 0).ready_at
    assert game.act("look", {}, 1).ready_at == arrival
    assert game.act("mine", {}, 1).ready_at == arrival
    for _ in range(3):
        game.act("rest", {"seconds": 40}, 1)
    turned_away = game.act("look", {}, 1)
    assert (turned_away.ready_at, turned_away.body["you"]["zone"]) == (1, 1)


@pytest.mark.parametrize(
    ("tool", "args", "hint"),
    [
        ("travel", {"to": 9}, "choose from 2"),
        ("travel", {"too": 2}, "did you mean 'to'"),
        ("travel", dict.fromkeys(map(str, range(100_000))), "takes only ['to']"),
        ("travel", {}, "'to' is missing"),
        *(("travel", {"to": to}, "whole number") for to in (True, 2.5, None, [2], "9" * 5000)),
        ("atlas", {"topic": {}}, "one of zones, creatures"),
        ("fight", {"creature": 101}, "not a creature of this zone"),
        ("mine", {}, "no vein"),
        ("accept", {"quest": 217}, "choose from 201, 202, 203, 204"),
        ("hand_in", {"quest": 201}, "not a quest that you have accepted"),
        ("buy", {"item": TONIC}, "costs 32 copper, and you have 0"),
        ("sell", {"item": TONIC, "count": -1}, "count"),
        ("use", {"item": TONIC}, "not an item in your bag"),
        ("revive", {}, "alive"),
    ],
)
def test_a_refusal_says_why_and_costs_nothing(tool, args, hint):
    play = Session()
    before = copy.deepcopy(play.you)
    reply = play(tool, **args)
    assert not reply["ok"]
    assert hint in reply["message"]
    assert (play.now, play.you) == (0, before)


@pytest.mark.parametrize("to", [2, 2.0, "2"])
def test_a_number_may_be_written_as_models_write_it(to):
    assert Session()("travel", to=to)["you"]["zone"] == 2


def test_a_fault_in_one_action_leaves_the_game_playable(monkeypatch):
    monkeypatch.setattr(actions.Rest, "perform", lambda *_: 1 / 0)
    calls = [("rest", {}, 0), ("travel", {"to": 2}, 0)]
    played, _ = unpack(worker.play(pack({"seed": "test", "character": {}, "calls": calls})))
    assert "ZeroDivisionError" in played["replies"][0]["crash"]
    assert [save["zone"] for _, save in played["moments"]] == [1, 2]


def test_a_quest_counts_only_later_kills_and_pays_once():
    play = Session(level=5, zone=2)
    play("fight", creature=101)
    play("travel", to=1)
    play("accept", quest=201)
    (quest,) = play("look")["quests_open"]
    assert quest["still_needed"] == quest["count"]
    assert "still needs" in play("hand_in", quest=201)["message"]
    play("travel", to=2)
    for _ in range(quest["count"]):
        assert play("fight", creature=101)["outcome"] == "won"
    assert "zone 1" in play("hand_in", quest=201)["message"]
    purse = play("travel", to=1)["you"]["money"]
    assert play("hand_in", quest=201)["you"]["money"] == purse + quest["money"]
    assert not play("accept", quest=201)["ok"]


def test_the_dead_can_only_look_and_revive_at_a_price():
    play = Session(zone=10, money=400)
    assert play("fight", creature=116, flee_below=0)["outcome"] == "died"
    assert "revive" in play("travel", to=9)["message"]
    assert play("look")["ok"]
    play("revive")
    assert (play.you.zone, play.you.money, play.you.deaths, play.you.dead) == (1, 300, 1, False)


def test_a_slain_elite_comes_back_on_the_clock():
    play = Session(level=15, zone=3)
    assert play("fight", creature=105)["outcome"] == "won"
    assert "90 seconds" in play("fight", creature=105)["message"]
    play.now += 90
    assert play("fight", creature=105)["ok"]


def test_a_full_bag_loses_no_quest_reward():
    play = Session(level=5)
    play("accept", quest=202)
    play.you.slain[102] += 10
    play.you.bag.update([entry for entry in ITEMS if entry != 1002][:BAG_KINDS])
    assert "sell one first" in play("hand_in", quest=202)["message"]
    play("sell", item=1)
    assert play("hand_in", quest=202)["ok"]
    assert play.you.bag[1002] == 1


def test_gear_is_swapped_and_trading_makes_no_profit():
    play = Session(money=500)
    for weapon in (1001, 1002):
        play("buy", item=weapon)
        play("use", item=weapon)
    assert (play.you.worn, play.you.bag) == ({"weapon": 1002}, {1001: 1})
    assert all(item.value < item.price for item in ITEMS.values())


def test_xp_stops_at_the_level_cap():
    you = Session(level=LEVEL_CAP - 1).you
    you.learn(10 * xp_to_leave(LEVEL_CAP))
    assert (you.level, you.xp) == (LEVEL_CAP, 0)


def test_resting_first_does_not_change_a_fights_luck():
    hasty, rested = Session(zone=2), Session(zone=2)
    rested("rest", seconds=7)
    assert hasty("fight", creature=102) == rested("fight", creature=102)


def test_recklessness_is_faster_and_deadlier():
    def outcomes(stance):
        fights = [
            Session(str(seed), level=3, zone=3)("fight", creature=104, stance=stance, flee_below=0)
            for seed in range(100)
        ]
        return sum(f["seconds"] for f in fights), sum(f["outcome"] == "died" for f in fights)

    (slow, few), (fast, many) = outcomes("guarded"), outcomes("reckless")
    assert fast < slow
    assert few < many


def test_a_trail_is_faster_than_the_roads_and_can_kill():
    deaths = 0
    for seed in map(str, range(60)):
        by_road, by_trail = Session(seed, zone=4), Session(seed, zone=4)
        by_road("travel", to=6)
        assert by_road("travel", to=7)["you"]["health"] == by_road.you.max_health
        if by_trail("travel", to=7)["ok"]:
            assert by_trail.now < by_road.now
            deaths += by_trail.you.dead
    assert 0 < deaths < 30


def test_seeds_differ_and_no_way_is_quicker_than_the_judge():
    atlases = [Session(str(seed))("atlas", topic="zones")["zones"] for seed in range(40)]
    assert len(set(map(str, atlases))) == len(atlases)
    assert all(way["seconds"] > 15 for zones in atlases for z in zones for way in z["ways"])


@pytest.mark.parametrize("tool", DESCRIPTION.tools, ids=lambda tool: tool.name)
def test_each_tool_has_a_closed_schema_and_a_description(tool):
    jsonschema.Draft202012Validator.check_schema(tool.input_schema)
    assert tool.input_schema["additionalProperties"] is False
    assert tool.description.endswith(".")


def calls_of(tool, **args):
    return st.tuples(st.just(tool), st.fixed_dictionaries(args))


CALLS = st.one_of(
    calls_of("travel", to=st.integers(1, 10)),
    calls_of("fight", creature=st.integers(101, 116), flee_below=st.integers(0, 100)),
    *(calls_of(tool, quest=st.integers(201, 217)) for tool in ("accept", "hand_in")),
    *(calls_of(tool, item=st.sampled_from([1, 10, 21, 1001])) for tool in ("buy", "sell", "use")),
    *(calls_of(tool) for tool in ("rest", "mine", "revive", "look")),
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 10), st.lists(st.tuples(CALLS, st.floats(0, 50)), min_size=20, max_size=60))
def test_any_play_keeps_the_character_sound_and_replays_exactly(zone, steps):
    start = {"seed": "test", "character": {"level": 3, "zone": zone, "money": 100}}
    watched = Game("test", **start["character"])
    now, state, moments = 0, b"", []
    for (tool, args), wait in steps:
        now += wait
        you = watched.character_at(now)
        assert 0 <= you.health <= you.max_health
        assert you.money >= 0
        assert all(count > 0 for count in you.bag.values())
        reply = watched.act(tool, args, now)
        assert reply.body["seconds"] <= 45
        played, state = unpack(worker.play(pack(start | {"calls": [(tool, args, now)]}, [state])))
        assert played["replies"] == [{"body": reply.body, "ready_at": reply.ready_at}]
        moments += played["moments"]
    assert pack(moments[-1][1]) == pack(worker.save_of(watched.character_at(math.inf)))
