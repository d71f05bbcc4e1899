"""The text of a ledger entry that a search sees."""

import base64
import binascii
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

from bashpar.rules.conduct import values_of
from bashpar.rules.entries import Answered, Called
from bashpar.rules.ledger import Entry
from bashpar.rules.play import ANSWERS
from bashpar.store.compact import may_be_compact
from bashpar.store.ledger_reader import StoredEntry

MOST_CHARACTERS = 200
"""Of the text that is looked for."""

_PIECE_CHARACTERS = 256 << 10
_CONTEXT_CHARACTERS = 60
_ESCAPED_IN_JSON = re.compile(r'["\\\x00-\x1f\ufffd]')


def pieces_of(entry: Entry) -> Iterator[str]:
    """Yield a call's arguments or an answer's output, in pieces that no match can straddle."""
    if entry.header.kind == "call":
        text = _arguments(entry.data(Called))
    elif entry.header.kind in ANSWERS:
        answered = entry.data(Answered)
        text = answered.output or (answered.raw or b"").decode(errors="replace")
    else:
        return
    for start in range(0, len(text), _PIECE_CHARACTERS):
        # Folding case can make three characters of one.
        yield text[start : start + _PIECE_CHARACTERS + 3 * MOST_CHARACTERS]


def plain_part(folded: str) -> str:
    """Return the longest part of the text that a stored payload would spell just as it is."""
    return max(_ESCAPED_IN_JSON.split(folded), key=len)


def may_hold(stored: StoredEntry, plain: str) -> bool:
    """Rule an entry out, where that can be done without decoding it."""
    if stored.kind != "call" and stored.kind not in ANSWERS:
        return False
    if (payload := stored.payload) is None:
        return True
    # Raw bytes are in base64, and the numbers among a compact call's arguments are binary.
    if b'"raw":' in payload or (stored.kind == "call" and may_be_compact(payload)):
        return True
    return plain in payload.decode(errors="replace").casefold()


def excerpt_of(piece: str, folded: str) -> str | None:
    """Return the first match with the text around it, if there is one."""
    whole = piece.casefold()
    start = whole.find(folded)
    if start < 0:
        return None
    if len(whole) != len(piece):
        start = bisect_right(range(len(piece)), start, key=lambda n: len(piece[:n].casefold())) - 1
    return piece[max(0, start - _CONTEXT_CHARACTERS) : start + len(folded) + _CONTEXT_CHARACTERS]


def _arguments(called: Called) -> str:
    args = called.args
    if called.tool == "write_file" and isinstance(args.get("raw"), str):
        with suppress(binascii.Error, ValueError):
            args = args | {"raw": base64.b64decode(args["raw"]).decode(errors="replace")}
    return "\n".join(values_of(args))
