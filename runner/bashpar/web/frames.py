"""Turns a stretch of a ledger into the frames of the film. It shows only what it is handed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bashpar.agents.gateway.transcript import REQUEST_KIND, RESPONSE_KIND, Reply
from bashpar.agents.gateway.wires.base import Voice
from bashpar.rules.entries import Answered, Called, Judged, RoomOpened
from bashpar.rules.ledger import Entry, Header
from bashpar.rules.play import ANSWERS
from bashpar.rules.usage import USAGE_KIND, Usage
from bashpar.web.differences import Difference, as_text

ANSWER_WINDOW = 60
"""An answer this many entries after its call, or fewer, is shown with the call."""

_UNSHOWN = ("open", REQUEST_KIND, RESPONSE_KIND)
_VOICES: tuple[Voice, ...] = ("reasoning", "text")


@dataclass(frozen=True)
class Text:
    label: str
    shown: str
    left_out: int
    """How many characters were cut."""


@dataclass
class Frame:
    header: Header
    """The header of its first entry."""
    answer: Header | None = None
    texts: list[Text] = field(default_factory=list)
    """A call's arguments, a room's brief, or what a model said."""
    output: Text | None = None
    exit_code: int | None = None
    notice: str | None = None
    usage: Usage | None = None
    count: int = 1
    """A judge's samples that follow one another share a frame."""
    unread: bool = False
    """A payload was withheld, or is too large to read with its neighbours."""
    running: bool = False
    """A live run's call, whose answer may yet join it here."""
    attempt: int | None = None
    """From 1 in each room."""
    changes: list[Difference] = field(default_factory=list)

    @property
    def cut(self) -> bool:
        """Something besides its output is left out."""
        skipped = any(kind == "skipped" for each in self.changes for kind, _ in each.pieces)
        return self.unread or skipped or any(text.left_out for text in self.texts)


def frames(entries: Iterable[Entry], stop: int, limit: int) -> list[Frame]:
    """Return the frames that begin before `stop`, each text cut to `limit` characters."""
    found: list[Frame] = []
    calls: dict[int, Frame] = {}
    for entry in entries:
        header = entry.header
        if header.kind in ANSWERS and header.seq - header.meta["call"] <= ANSWER_WINDOW:
            if frame := calls.get(header.meta["call"]):
                add_answer(frame, entry, limit)
        elif header.seq >= stop or header.kind in _UNSHOWN:
            continue
        elif header.kind == "sample" and found and found[-1].header.kind == "sample":
            found[-1].count += 1
        else:
            found.append(frame_of(entry, limit))
            calls[header.seq] = found[-1]
    return found


def frame_of(entry: Entry, limit: int) -> Frame:
    header = entry.header
    frame = Frame(header, unread=entry.payload is None)
    if header.kind in ANSWERS:
        add_answer(frame, entry, limit)
    elif header.kind == USAGE_KIND:
        frame.usage = Usage.from_meta(header.meta)
    if entry.payload is not None:
        frame.texts = _cut_all(_texts(entry), limit)
    return frame


def add_answer(frame: Frame, entry: Entry, limit: int) -> None:
    frame.answer = entry.header
    if entry.payload is None:
        frame.unread = True
    elif entry.header.kind == "verdict":
        frame.output = _cut("referee", entry.data(Judged).output, limit)
    else:
        answered = entry.data(Answered)
        frame.output = _cut("output", answered.output, limit)
        frame.exit_code, frame.notice = answered.exit_code, answered.notice


def _texts(entry: Entry) -> list[tuple[str, str]]:
    header = entry.header
    if header.kind == "call":
        called = entry.data(Called)
        unknown = [("tool", called.tool)] if header.meta["tool"] is None else []
        return [*unknown, *((name, as_text(value)) for name, value in called.args.items())]
    if header.kind == "room":
        return [("brief", entry.data(RoomOpened).brief)]
    if header.kind == USAGE_KIND:
        said = Reply(entry.data(dict)["text"], header.meta).said()
        return [(voice, said[voice]) for voice in _VOICES if said[voice]]
    return []


def _cut_all(texts: Sequence[tuple[str, str]], limit: int) -> list[Text]:
    """A refused call may have any number of arguments, so those past a few share one text."""
    few, rest = texts[:8], texts[8:]
    if rest:
        few = [*few, ("more", "\n".join(f"{label}: {text}" for label, text in rest))]
    return [_cut(label[:60], text, limit) for label, text in few]


def _cut(label: str, text: str, limit: int) -> Text:
    return Text(label, text[:limit], max(0, len(text) - limit))
