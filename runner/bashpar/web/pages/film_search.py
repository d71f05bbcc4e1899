"""The frames of a film that match a search. A page reads a bounded stretch, and leads on."""

from dataclasses import dataclass, replace
from typing import Literal

from bashpar.web.colours import plain
from bashpar.web.frames import Frame, Text
from bashpar.web.pages.film import PAGE_CHARACTERS
from bashpar.web.pages.reel import Reel
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

Only = Literal["", "failures", "attempts"]

MOST_MATCHES = 40
_READ_AT_ONCE = 250
_MOST_ENTRIES = 2_000
_LEAD_CHARACTERS = 200


@dataclass(frozen=True)
class Search:
    q: str
    only: Only
    tool: str

    def matches(self, frame: Frame) -> bool:
        is_attempt = frame.answer is not None and frame.answer.kind == "verdict"
        return (
            {"": True, "failures": frame.failed, "attempts": is_attempt}[self.only]
            and self.tool in ("", frame.header.meta.get("tool"))
            and (not self.q or any(self._find(words) >= 0 for words in _words(frame)))
        )

    def excerpt(self, text: Text) -> Text:
        """Cut a text around what was looked for."""
        start = 0
        if len(text.shown) > PAGE_CHARACTERS:
            start = max(0, self._find(text.shown) - _LEAD_CHARACTERS)
        shown = (plain(text.shown) if start else text.shown)[start : start + PAGE_CHARACTERS]
        left_out = len(text.shown) - len(shown)
        return replace(text, shown="…" * bool(start) + shown, left_out=left_out)

    def _find(self, words: str) -> int:
        return plain(words).lower().find(self.q.lower())


def search_page(
    queries: Queries, visit: Visit, *, run_id: str, search: Search, at: int, found: int
) -> Page:
    """`found` counts the matches before `at` that the reader's page already holds."""
    reel = Reel(queries, visit, run_id)
    end = reel.progress.last + 1
    shown: list[Frame] = []
    start = at
    room, stop = max(1, MOST_MATCHES - found), min(at + _MOST_ENTRIES, end)
    while at < stop and len(shown) < room and reel.bytes_left > 0:
        for frame in reel.read(at, at := min(at + _READ_AT_ONCE, stop)):
            starved = frame.unread and not reel.hidden and frame.header.seq > start
            # The next page takes up what this one had no room for, or no bytes left to read.
            if len(shown) == room or starved:
                at = frame.header.seq
                break
            if search.matches(frame):
                frame.texts = [*map(search.excerpt, frame.texts)]
                frame.output = frame.output and search.excerpt(frame.output)
                shown.append(frame)
    reel.describe(shown, PAGE_CHARACTERS)
    values = {"frames": shown, "search": search, "found": found + len(shown)}
    values |= {"later": at if at < end else None, "full": len(shown) == room}
    return Page("film_search.html", **reel.values(), **values)


def _words(frame: Frame) -> list[str]:
    texts = [*frame.texts, *filter(None, [frame.output])]
    return [frame.header.meta.get("tool") or "", *(text.shown for text in texts)]
