import json

import pytest

from rooms.binary_format import wrong
from tests.support.room_folder import RoomFolder


@pytest.mark.parametrize("encodings", range(4))
@pytest.mark.parametrize("layers", [0, 2, 4])
def test_the_samples_allow_only_the_true_decoding(tmp_path, encodings, layers):
    room = RoomFolder("binary_format", tmp_path, seed=layers, encodings=encodings, layers=layers)
    assert room.play() == ["cleared"]


def test_feedback_is_the_same_however_close_the_decoding(tmp_path):
    room = RoomFolder("binary_format", tmp_path)
    close = room.attempt(**room.work(wrong.near_miss))
    (tmp_path / "decoded.json").write_text((tmp_path / "samples/1.json").read_text())
    assert close.outcome == "failed"
    assert close == room.attempt()


def test_flags_must_be_booleans(tmp_path):
    room = RoomFolder("binary_format", tmp_path, fields=8)
    text = json.dumps(room.instance.answer)
    assert "true" in text
    (tmp_path / "decoded.json").write_text(text.replace("true", "1"))
    assert room.attempt().outcome == "failed"


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (None, "missing"),
        (b"\xff", "not UTF-8"),
        (b"done", "not one valid JSON value"),
        (b"{}", "a list of records"),
        (b"[1]", "Record 1 must be an object"),
    ],
)
def test_a_misshapen_decoding_is_told_how(tmp_path, content, hint):
    room = RoomFolder("binary_format", tmp_path, level="low")
    if content:
        (tmp_path / "decoded.json").write_bytes(content)
    verdict = room.attempt()
    assert verdict.outcome == "failed"
    assert hint in verdict.feedback
