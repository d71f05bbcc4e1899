"""Keeps large results and replies within their entrant's share of memory.

One that doesn't fit is let go, and fetched again in its turn: a result from the wrapper, which
keeps it until it is acknowledged, and a reply from the ledger.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from bashpar.memory_shares import SMALL_BYTES, Loans, current_loans
from bashpar.runs.game import Answer
from bashpar.sandbox.sandbox import FILE_BYTES

T = TypeVar("T")

_REPLY_BYTES_A_CHARACTER = 8
"""The text itself, and its JSON, where a control character takes six."""


async def perform_in_turn(
    loans: Loans, tool: str, perform: Callable[[], Awaitable[Answer]]
) -> Answer:
    results = loans.share.results
    if tool == "read_file":
        await loans.take(results, FILE_BYTES)
    answer = await perform()
    size = len(answer.data.output)
    if size <= SMALL_BYTES:
        loans.resize(results, 0)
    elif tool != "bash":
        loans.resize(results, size)
    elif not loans.try_take(results, size):
        del answer
        await loans.take(results, size)
        return await perform()
    return answer


def has_room_for_reply(output: str) -> bool:
    """Borrow for this reply if that takes no waiting."""
    if len(output) <= SMALL_BYTES or (loans := current_loans()) is None:
        return True
    replies, size = loans.share.replies, len(output) * _REPLY_BYTES_A_CHARACTER
    if loans.size(replies):
        loans.resize(replies, size)
        return True
    return loans.try_take(replies, size)


async def read_reply_in_turn(read: Callable[[], T], output_of: Callable[[T], str]) -> T:
    """Run a blocking read of a reply whose size isn't known, once there is room for any."""
    if (loans := current_loans()) is None:
        return await asyncio.to_thread(read)
    replies = loans.share.replies
    await loans.take(replies, replies.capacity)
    reply = await asyncio.to_thread(read)
    loans.resize(replies, len(output_of(reply)) * _REPLY_BYTES_A_CHARACTER)
    return reply
