import pytest

from bashpar.kit import Dice, Result, Snapshot, Submission
from referees.parser import judge, suite
from rooms.parser import wrong
from rooms.parser.solver_engine import Parser
from tests.support.room_folder import RoomFolder


def verdict_on(room, exit_code, stdout, stderr=""):
    [case, *_] = suite(room.instance, Dice(1))
    snapshot = Snapshot({}, [], {}, [])
    results = [Result(case, exit_code, stdout, stderr)]
    return judge(room.instance, Submission({}, snapshot, results=results))


@pytest.mark.parametrize("level", ["low", "high"])
def test_the_reference_parser_clears(tmp_path, level):
    assert RoomFolder("parser", tmp_path, level=level).play() == ["cleared"]


@pytest.mark.parametrize("seed", range(20))
def test_the_samples_settle_a_dialect_that_parses_every_document(tmp_path, seed):
    room = RoomFolder("parser", tmp_path, seed, "high", rules=seed % 9)
    dialect = room.work(lambda brief, step: room.solver.read_dialect())
    for case in suite(room.instance, Dice(seed)):
        assert Parser(dialect).parse(case.stdin) == case.expected


def test_each_attempt_has_new_documents(tmp_path):
    instance = RoomFolder("parser", tmp_path).instance
    first, second = ({case.stdin for case in suite(instance, Dice(n))} for n in (1, 2))
    assert first.isdisjoint(second | set(instance.files.values()))


def test_feedback_quotes_the_document_and_the_place(tmp_path):
    room = RoomFolder("parser", tmp_path)
    verdict = room.attempt(**room.work(wrong.near_miss))
    assert verdict.outcome == "failed"
    assert 'wrong at ["' in verdict.feedback
    assert any(case.stdin in verdict.feedback for case in suite(room.instance, Dice("attempt", 0)))


@pytest.mark.parametrize(
    ("exit_code", "stdout", "hint"),
    [
        (None, "", "ran out of time"),
        (1, "{}", "KeyError"),
        (0, "All tests passed.", "not one valid JSON value"),
        (0, "[]", "not a JSON object"),
        pytest.param(0, "[" * 50_000, "far more lists", id="deep"),
        pytest.param(0, "9" * 50_000, "not a JSON object", id="long number"),
    ],
)
def test_a_broken_program_is_told_how(tmp_path, exit_code, stdout, hint):
    verdict = verdict_on(RoomFolder("parser", tmp_path), exit_code, stdout, "Traceback\nKeyError\n")
    assert verdict.outcome == "failed"
    assert hint in verdict.feedback
