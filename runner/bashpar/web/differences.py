"""Shows how an attempt differs from an earlier one, word by word."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from rapidfuzz.distance import Levenshtein

Change = Literal["kept", "removed", "added", "skipped"]
Piece = tuple[Change, str]

_WORDS = re.compile(r"\w+|\s+|.", re.DOTALL)
_CONTEXT_CHARACTERS = 100
_MOST_EDITS = 400


@dataclass(frozen=True)
class Difference:
    name: str
    """An argument, or a piece of the room's state such as `file:tool.sh`."""
    pieces: list[Piece]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def differences(
    before: Mapping[str, Any], after: Mapping[str, Any], limit: int
) -> list[Difference]:
    """Return each value that changed. About `limit` characters are shown in all."""
    found = []
    for name in sorted(before.keys() | after.keys()):
        old, new = as_text(before.get(name, "")), as_text(after.get(name, ""))
        if old == new and (name in before) == (name in after):
            continue
        pieces: list[Piece] = []
        found.append(Difference(name, pieces))
        for change, text in _edits(old, new):
            if not text:
                continue
            if limit <= 0:
                pieces.append(("skipped", "more changes"))
                return found
            # Half, so that a long removal leaves room for what replaced it.
            shown = text[: max(limit // 2, 2 * _CONTEXT_CHARACTERS)]
            pieces += [(change, shown)] + [_skip(text[len(shown) :])] * (shown != text)
            limit -= len(shown)
    return found


def _edits(old: str, new: str) -> Iterator[Piece]:
    old_words, new_words = _WORDS.findall(old), _WORDS.findall(new)
    # Past this, marking single words is noise, and finding them takes quadratic time.
    most = min(_MOST_EDITS, max(len(old_words), len(new_words)) // 2)
    edits = Levenshtein.distance(old_words, new_words, score_cutoff=most)
    if edits > most:
        yield from (("removed", old), ("added", new))
        return
    opcodes = Levenshtein.opcodes(old_words, new_words, score_hint=edits)
    for equal, neighbours in groupby(opcodes, key=lambda edit: edit.tag == "equal"):
        stretch = list(neighbours)
        first, last = stretch[0], stretch[-1]
        was = "".join(old_words[first.src_start : last.src_end])
        if equal:
            yield from _context(was, first.src_start == 0, last.src_end == len(old_words))
        else:
            yield "removed", was
            yield "added", "".join(new_words[first.dest_start : last.dest_end])


def _context(text: str, first: bool, last: bool) -> list[Piece]:
    """Keep only the whole lines of unchanged text that lie near a change."""
    if len(text) <= 3 * _CONTEXT_CHARACTERS:
        return [("kept", text)]
    head = "" if first else text[:_CONTEXT_CHARACTERS].rsplit("\n", 1)[0]
    tail = "" if last else text[-_CONTEXT_CHARACTERS:].split("\n", 1)[-1]
    return [("kept", head), _skip(text[len(head) : len(text) - len(tail)]), ("kept", tail)]


def _skip(text: str) -> Piece:
    return "skipped", f"{len(text):,} characters"
