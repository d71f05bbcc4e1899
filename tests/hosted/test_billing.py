"""A hosted run's tokens, from the provider to the board."""

import threading

import pytest

from bashpar.errors import ConflictError
from bashpar.league.board_view import Board
from tests.support.hosted import ended, log_of, start, submit
from tests.support.league import eventually
from tests.support.provider import USAGE, Reply
from tests.support.records import alter_run

STREAM = """curl -sN "$OPENAI_BASE_URL/chat/completions" \
-d '{"model": "mock", "messages": [], "max_tokens": 2000, "stream": true}'"""


def test_clearing_with_a_reply_in_flight_hides_no_tokens(host, ada, provider):
    hold = threading.Event()
    provider.script = lambda _: Reply("word " * 100, hold=hold, hold_after=5)
    submit(ada, f"{STREAM} | {{ head -c 100; solve; }}", model="mock")
    run = start(ada)
    try:
        eventually(lambda: any(entry.header.kind == "verdict" for entry in host.ledger(run)))
    finally:
        hold.set()
    run = ended(ada, run)
    assert (run.status, run.tokens) == ("cleared", USAGE.tokens), log_of(ada, run)


def test_an_estimate_buys_no_rank_and_is_marked_on_the_board(host, ada, provider):
    provider.script = lambda _: Reply("word " * 100, stop_after=5)
    submit(ada, f"{STREAM}; solve", model="mock")
    run = ended(ada, start(ada, mode="ranked"))
    assert run.tokens > 2000
    path = "/v1/seasons/tiny/boards/tokens?course=one"
    eventually(lambda: run.id in ada.get(path, Board).estimated)
    board = ada.get(path, Board)
    assert "estimated" in str(board.terminal_table().rows)
    sheet = board.csv_table()
    assert True in [row[sheet.columns.index("estimated")] for row in sheet.rows]


def test_a_ruling_that_voids_a_run_gives_back_what_it_spent(host, ada, provider):
    submit(ada, "ask; solve", model="mock")
    run = ended(ada, start(ada))
    eventually(lambda: ada.run(run.id).view().publication == "published")
    provider.configure(host.home, budgets={"entrant_usd": run.cost_usd})
    with pytest.raises(ConflictError, match="is spent"):
        start(ada)
    alter_run(host.service, run.id, status="void")
    ended(ada, start(ada))


def test_a_model_without_a_key_opens_no_run_to_be_void(host, ada):
    submit(ada, "solve", model="mock")
    (host.home / "mock.key").unlink()
    with pytest.raises(ConflictError, match="mock has no usable key"):
        start(ada)
