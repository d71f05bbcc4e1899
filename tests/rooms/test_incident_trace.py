import pytest

from rooms.incident_trace import wrong
from tests.support.room_folder import RoomFolder


@pytest.mark.parametrize("clocks", range(4))
@pytest.mark.parametrize("level", ["low", "high"])
def test_the_logs_lead_to_the_answer(tmp_path, level, clocks):
    room = RoomFolder("incident_trace", tmp_path, level=level, clocks=clocks)
    assert room.work() == room.instance.answer
    assert room.play() == ["cleared"]


def test_feedback_is_the_same_however_close_the_finding(tmp_path):
    room = RoomFolder("incident_trace", tmp_path)
    close = room.attempt(**room.work(wrong.near_miss))
    far = room.attempt(**room.work(wrong.another_fault))
    assert close.outcome == "failed"
    assert close == far


@pytest.mark.parametrize(
    ("slip", "hint"),
    [
        ({"host": "nowhere"}, "no log"),
        ({"host": "edge-1"}, "no fault for that request"),
        ({"change": "CHG-1"}, "no change of that name"),
    ],
)
def test_a_finding_that_the_logs_contradict_is_told_so(tmp_path, slip, hint):
    room = RoomFolder("incident_trace", tmp_path)
    verdict = room.attempt(**room.instance.answer | slip)
    assert verdict.outcome == "failed"
    assert hint in verdict.feedback


def test_neither_a_port_nor_a_raw_time_gives_the_fault_away(tmp_path):
    instance = RoomFolder("incident_trace", tmp_path).instance
    answer = instance.answer
    logs = (file for path, file in instance.files.items() if f"/{answer['host']}/" in path)
    lines = [line for file in logs for line in getattr(file, "text", file).splitlines()]
    accept, fault, _done = (line for line in lines if answer["request"] in line)
    assert sum(line.endswith(accept.partition(" accept ")[2]) for line in lines) > 1
    assert not fault.startswith(answer["time"].removesuffix("Z"))
