"""Whatever a provider sends, the built-in agent plays on, or names the cause and leaves the run."""

import copy
import json
import random

import pytest

from bashpar.agents.builtin import APIS, Agent, ModelError, Tokens, trial, web
from tests.support.strict_provider import strict_provider, words
from tests.support.two_rooms import TwoRooms

every_api = pytest.mark.parametrize("api", APIS)


@pytest.fixture(scope="module")
def _strict():
    with strict_provider() as server:
        yield server


@pytest.fixture
def strict(_strict, monkeypatch):
    monkeypatch.setattr(web, "WAITS_S", (0, 0, 0))
    _strict.reset()
    yield _strict
    assert not _strict.invalid


def play(strict, api, run=None, **options):
    run, turns = run or TwoRooms(), []
    Agent(APIS[api](strict.url, "mock", **options), turns.append).play(run)
    assert run.status == "cleared", run.reason
    return turns


def every_other(strict, bend):
    strict.bend = lambda asked, reply: bend(asked, reply) if len(strict.asked) % 2 else (200, reply)


def emptied(asked, reply):
    empty = {"choices": [{"message": {"content": None}}], "output": [], "content": []}
    return 200, {name: empty.get(name, value) for name, value in reply.items()}


def cut_off(asked, reply):
    for choice in reply.get("choices", []):
        choice["finish_reason"] = "length"
    details = {"reason": "max_output_tokens"}
    return 200, reply | {
        "stop_reason": "max_tokens",
        "status": "incomplete",
        "incomplete_details": details,
    }


@every_api
@pytest.mark.parametrize(
    "body",
    [
        {"choices": []},
        {"error": {"code": 502}},
        {"error": "busy"},
        b"<html>",
        b"",
        b"[]",
        b"[" * 9999,
    ],
    ids=lambda body: str(body)[:20],
)
def test_a_200_that_holds_no_reply_is_retried(strict, api, body):
    every_other(strict, lambda *_: (200, body))
    play(strict, api)
    assert strict.asked[2].body == strict.asked[3].body


OVERFLOWS = {
    "unheard-of words": lambda *_: (400, {"error": {"message": "Das passt nicht hinein."}}),
    "413": lambda *_: (413, b""),
    "429": lambda *_: (429, {"error": {"message": "Request too large"}}),
    "500": lambda *_: (500, b"Internal Server Error"),
    "error in a 200": lambda *_: (200, {"error": {"code": 400, "message": "too big"}}),
    "empty": emptied,
    "empty and cut": lambda *exchange: cut_off(exchange[0], emptied(*exchange)[1]),
}


@every_api
@pytest.mark.parametrize("overflow", OVERFLOWS)
@pytest.mark.parametrize("step_words", [100, 380], ids=["many steps", "one long step"])
def test_an_overflow_is_trimmed_with_its_bound_thinking(strict, api, overflow, step_words):
    strict.steps, strict.step_words = 5, step_words
    strict.thinks = strict.checks_seals = True
    strict.bend = lambda asked, reply: (
        OVERFLOWS[overflow](asked, reply) if words(asked.body) > 800 else (200, reply)
    )
    play(strict, api)
    assert any(words(asked.body) > 800 for asked in strict.asked)
    assert "seal-" in json.dumps(strict.asked[1].body)


@every_api
@pytest.mark.parametrize("step_words", [200, 1000], ids=["many steps", "one long step"])
def test_silent_truncation_is_noticed_and_never_costs_the_brief(strict, api, step_words, capsys):
    strict.silent_context, strict.steps, strict.step_words = 1100, 8, step_words
    turns = play(strict, api)
    assert "OLLAMA_CONTEXT_LENGTH" in capsys.readouterr().out
    assert any("left out" in json.dumps(asked.body) for asked in strict.asked)
    assert sum((turn.tokens for turn in turns), Tokens()).output == 10 * len(strict.asked)


def test_counts_that_fall_for_another_reason_cost_no_history(strict, capsys):
    def without_cache(asked, reply):
        before = strict.asked[-2].items if len(strict.asked) > 1 else []
        fresh = asked.items[len(before) :] if asked.items[: len(before)] == before else asked.items
        return 200, reply | {"usage": {"prompt_tokens": words(fresh)}}

    strict.bend, strict.steps, strict.step_words = without_cache, 8, 50
    play(strict, "chat")
    assert len(strict.asked[-1].results) == 8
    assert "Warning" not in capsys.readouterr().out


@every_api
@pytest.mark.parametrize(
    ("bend", "cause"),
    [
        (cut_off, "reach the token limit"),
        (emptied, "replies are empty"),
        (lambda *_: (400, {"error": "spend limit"}), "400.*spend limit"),
        (lambda *_: (503, b"down"), "503: down"),
    ],
    ids=["cut", "empty", "refused", "down"],
)
def test_a_lasting_failure_is_named_and_leaves_the_run_open(strict, api, bend, cause):
    strict.bend = lambda *exchange: bend(*exchange) if len(strict.asked) > 2 else (200, exchange[1])
    run = TwoRooms()
    with pytest.raises(ModelError, match=cause):
        play(strict, api, run)
    assert (run.status, run.calls) == ("live", ["bash", "bash"])


def test_a_failure_that_is_sat_out_costs_no_history(strict):
    failures = []
    strict.bend = lambda _, reply: (
        (400, b"spend limit") if len(strict.asked) > 2 and not failures else (200, reply)
    )
    run = TwoRooms()
    Agent(APIS["chat"](strict.url, "mock"), print, on_failure=failures.append).play(run)
    assert (run.status, run.calls) == ("cleared", ["bash", "bash", "answer"] * 2)


def test_content_in_parts_is_read_and_hidden_reasoning_is_counted(strict):
    parts = [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "Go."}]

    def bend(_, reply):
        reply["choices"][0]["message"]["content"] = parts
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 1020}
        return 200, reply | {"usage": usage | {"prompt_cache_hit_tokens": 60}}

    strict.bend = bend
    turn = play(strict, "chat")[0]
    assert (turn.text, turn.tokens) == ("Go.", Tokens(40, 920, 60))


def test_the_limit_goes_under_the_name_that_the_server_takes(strict):
    refusal = 400, b"Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    strict.bend = lambda asked, reply: refusal if "max_tokens" in asked.body else (200, reply)
    play(strict, "chat", max_tokens=99)
    assert strict.asked[0].body["max_tokens"] == 99
    assert {asked.body["max_completion_tokens"] for asked in strict.asked[1:]} == {99}


@every_api
@pytest.mark.parametrize("overflow", ["silent", "unheard-of words", "error in a 200"])
def test_a_small_context_is_found_beforehand(strict, api, overflow):
    if overflow == "silent":
        strict.silent_context = 4096
    else:
        strict.bend = lambda asked, reply: (
            OVERFLOWS[overflow]() if words(asked.body) > 4096 else (200, reply)
        )
    model = APIS[api](strict.url, "mock")
    assert "too small: a room needs 7,000" in trial.context_fault(model, 8000)
    assert trial.context_fault(model, 2000) is None


ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 10**400, float("nan"), float("inf"), [], {}, [None], [[]], [{}]),
    *("", " ", "x", "a.b c", "\ud83d", "\0", '{"a": ', "[1]", '{"a": NaN}', "[" * 2000),
    *("length", "error", "failed", "incomplete", "max_tokens", "text", "thinking", "reasoning"),
    *("message", "tool_use", "function_call", {"type": []}, [{"type": "text", "text": " "}]),
]


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutated(reply, chance):
    for _ in range(chance.randint(1, 3)):
        holder, key = chance.choice(list(places(reply)))
        match chance.randrange(6):
            case 0:
                del holder[key]
            case 1:
                holder[key] = [holder[key], copy.deepcopy(holder[key])]
            case 2 if isinstance(holder, list):
                holder.append(copy.deepcopy(holder[key]))
            case _:
                holder[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    return reply


@every_api
def test_no_mutation_of_a_reply_costs_the_run_or_spoils_the_history(strict, api):
    for seed in range(60):
        chance, run = random.Random(seed), TwoRooms()
        strict.reset()
        strict.steps, strict.thinks = 3, seed % 2
        every_other(strict, lambda _, reply, chance=chance: (200, mutated(reply, chance)))
        try:
            turns = play(strict, api, run)
        except ModelError:
            assert run.status == "live", seed
            turns = play(strict, api, run)
        assert not strict.invalid, seed
        assert all(0 <= turn.tokens.output < 2**31 for turn in turns), seed
        json.dumps(
            [[t.text, [c.args for c in t.calls]] for t in turns], ensure_ascii=False
        ).encode()
