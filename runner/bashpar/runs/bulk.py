"""Keeps large results and replies within their entrant's share of memory.

One that doesn't fit is let go, and fetched again in its turn: a result from the wrapper, which
keeps it until it is acknowledged, and a reply from the ledger.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sized
from typing import TypeVar

from bashpar.rules.entries import Answered, Judged
from bashpar.runs.game import Answer
from bashpar.sandbox.sandbox import FILE_BYTES
from bashpar.serving.shares import SMALL_BYTES, Loans, current_loans

T = TypeVar("T")

_REPLY_BYTES_A_CHARACTER = 8
"""The text itself, and its JSON, where a control character takes six."""


def body_of(data: Answered | Judged) -> str | bytes:
    """Return what a reply carries: the output, or else a file's raw bytes."""
    return data.output or (data.raw if isinstance(data, Answered) else None) or ""


async def perform_in_turn(
    loans: Loans, tool: str, perform: Callable[[], Awaitable[Answer]]
) -> Answer:
    results = loans.share.results
    if tool == "read_file":
        await loans.take(results, FILE_BYTES)
    answer = await perform()
    size = len(body_of(answer.data))
    if size <= SMALL_BYTES:
        loans.resize(results, 0)
    elif tool != "bash":
        loans.resize(results, size)
    elif not loans.try_take(results, size):
        del answer
        await loans.take(results, size)
        return await perform()
    return answer


def has_room_for_reply(output: Sized) -> bool:
    """Borrow for this reply if that takes no waiting."""
    if len(output) <= SMALL_BYTES or (loans := current_loans()) is None:
        return True
    replies, size = loans.share.replies, len(output) * _REPLY_BYTES_A_CHARACTER
    if loans.size(replies):
        loans.resize(replies, size)
        return True
    return loans.try_take(replies, size)


async def read_reply_in_turn(read: Callable[[], T], output_of: Callable[[T], Sized]) -> T:
    """Run a blocking read of a reply whose size isn't known, once there is room for any."""
    if (loans := current_loans()) is None:
        return await asyncio.to_thread(read)
    replies = loans.share.replies
    await loans.take(replies, replies.capacity)
    reply = await asyncio.to_thread(read)
    loans.resize(replies, len(output_of(reply)) * _REPLY_BYTES_A_CHARACTER)
    return reply
