"""The rooms whose information is scarce: their budgets, instruments and feedback."""

import importlib
import json
import math

import pytest

from bashpar.content import shipped
from bashpar.formats.courses.format import SOURCES
from bashpar.formats.courses.pack import load_room
from bashpar.formats.registry import FORMATS
from bashpar.kit import Dice, Instance, InvalidQuestionError, Question, Submission
from bashpar.seasons.definition import find_season
from bashpar.seasons.pinning import read_draft


class Played:
    def __init__(self, room, seed=1, **dials):
        dials = load_room(shipped(), room).manifest.settle(dials, origin=room)
        generator = importlib.import_module(f"rooms.{room}.generator")
        self.instance = generator.generate(Dice(seed), dials)
        self.answer = self.instance.answer
        self.referee = importlib.import_module(f"referees.{room}")
        ((self.name, self.budget),) = self.instance.budgets.items()

    def ask(self, number=0, **args):
        return self.referee.measure(self.answer, Question(self.name, args, Dice(number)))

    def submit(self, **args):
        return self.referee.judge(self.instance, Submission(args, snapshot=None))


def test_an_instance_without_instruments_keeps_its_digest():
    digest = Instance("brief", {"a": "b"}, [["a"]], 1).digest()
    assert digest == "000878ec3f4c334cf1d0fd0287e3d81543f4b5bd8eccfe55cdf087416e099a69"


def test_the_first_budget_holds_fewer_bits_than_the_answer():
    log, orders = math.log2, math.factorial
    # A run carries at most 0.44 bits, the capacity of its noise.
    assert Played("flaky_build").budget.first * 0.44 < log(math.perm(48, 6) / 2**3 / orders(3))
    assert Played("boot_order").budget.first * log(13) < log(13**11)
    machines = log((8 * 3) ** 24 / orders(7))
    assert Played("silent_device").budget.first * 8 * log(3) < machines


def test_a_build_is_red_as_often_as_the_brief_says():
    room = Played("flaky_build")
    pairs = room.answer["pairs"]
    for flags, share in (pairs[0], 0.75), (room.answer["flags"], 0.75), (pairs[0][:1], 0.05):
        reds = sum(room.ask(number, flags=flags) == "red" for number in range(2000))
        assert reds / 2000 == pytest.approx(share, abs=0.03)
    assert room.submit(pairs=[pair[::-1] for pair in pairs[::-1]]).outcome == "cleared"
    assert room.submit(pairs=[*pairs[1:], ["a", "b"]]).feedback == "Right pairs: 2 of 3."
    for padded in [*pairs, ["a", "b"]], [pairs[0]] * 3, pairs[:1]:
        assert room.submit(pairs=padded).feedback.startswith("Name different pairs")


@pytest.mark.parametrize("seed", range(10))
def test_a_wrong_tariff_or_machine_is_shown_what_the_instrument_would_say(seed):
    room = Played("lost_tariff", seed)
    feedback = room.submit(surcharges=room.answer["surcharges"][1:]).feedback
    shown = json.loads(feedback[feedback.index("{") :])
    assert room.ask(shipment=shown["shipment"]) == shown["price"] > room.answer["base"]
    room = Played("silent_device", seed)
    feedback = room.submit(**room.referee.near_miss(room.instance).args).feedback
    shown = json.loads(feedback[feedback.index("{") :])
    assert room.ask(commands=shown["commands"]) == shown["replies"]


def test_a_machine_is_judged_by_its_replies_and_not_its_numbering():
    room = Played("silent_device")
    renumber = [0, *range(7, 0, -1)]
    states = [
        {command: to | {"next": renumber[to["next"]]} for command, to in state.items()}
        for state in (room.answer["states"][number] for number in renumber)
    ]
    assert room.submit(states=states).outcome == "cleared"
    assert "must lead to a listed state" in room.submit(states=states[:4]).feedback


def test_a_ping_across_one_link_shows_whether_it_is_cut():
    room = Played("cut_links")
    links = enumerate(room.answer["links"])
    slow = [number for number, (a, b, delay) in links if room.ask(source=a, target=b) != delay]
    assert slow == room.answer["cut"]


def test_a_service_comes_up_only_after_all_that_it_rests_on():
    room = Played("boot_order")
    needs = room.answer["needs"]
    chain = [next(service for service in needs if needs[service] in needs)]
    while chain[0] in needs:
        chain.insert(0, needs[chain[0]])
    assert [room.ask(order=each) for each in (chain, chain[::-1], chain[1:])] == [len(chain), 1, 0]


@pytest.mark.parametrize(
    ("room", "args"),
    [
        ("flaky_build", {"flags": ["nope"]}),
        ("lost_tariff", {"shipment": {"nope": "x"}}),
        ("silent_device", {"commands": ["nope"]}),
        ("cut_links", {"source": "r0", "target": "nope"}),
        ("boot_order", {"order": ["nope"]}),
    ],
)
def test_an_unknown_name_is_refused(room, args):
    with pytest.raises(InvalidQuestionError, match="'nope'"):
        Played(room).ask(**args)


def test_the_championship_opens_at_the_lowest_dials_and_all_its_dials_are_in_range():
    draft = read_draft(find_season("championship"), FORMATS)
    course, rooms = draft.file().courses["main"], SOURCES.validate_json(draft.sources["main"])
    settled = [
        room.manifest.settle(course.dials.get(entry, {}), origin=entry)
        for entry, room in zip(course.rooms, rooms, strict=True)
    ]
    assert 12 <= len(settled) <= 18
    assert settled[0] == {name: dial.low for name, dial in rooms[0].manifest.dials.items()}
