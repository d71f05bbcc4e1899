"""Turns a stretch of a ledger into the frames of the film. It shows only what it is handed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from bashpar.agents.gateway.transcript import REQUEST_KIND, RESPONSE_KIND
from bashpar.rules.entries import Answered, Called, Judged, RoomOpened
from bashpar.rules.ledger import Entry, Header
from bashpar.rules.play import ANSWERS
from bashpar.rules.usage import USAGE_KIND, Usage
from bashpar.web import exchanges
from bashpar.web.differences import Difference, as_text

ANSWER_WINDOW = 60
"""An answer this many entries after its call, or fewer, is shown with the call."""

Load = Callable[[Entry], Entry]
"""Returns an entry with its payload, if that can be had."""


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
    """A call's arguments, a room's brief, or what an agent or its model said."""
    output: Text | None = None
    exit_code: int | None = None
    size: int | None = None
    """Of the whole output in bytes, also what the run cut off."""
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
    against: int | None = None
    """The attempt that gave this one its class; for a unique one, the one before."""
    changes: list[Difference] = field(default_factory=list)

    @property
    def cut(self) -> bool:
        skipped = any(kind == "skipped" for each in self.changes for kind, _ in each.pieces)
        texts = [*self.texts, *filter(None, [self.output])]
        return self.unread or skipped or any(text.left_out for text in texts)

    @property
    def failed(self) -> bool:
        if self.answer is None:
            return self.usage is not None and exchanges.has_failed(self.header.meta)
        refused = self.answer.kind == "refusal"
        return refused or self.answer.meta.get("outcome") == "failed" or bool(self.exit_code)


def frames(
    entries: Iterable[Entry],
    stop: int,
    limit: int,
    start: int = 0,
    load: Load = lambda entry: entry,
) -> list[Frame]:
    """Return the frames that begin from `start` and before `stop`, with texts cut to `limit`."""
    found: list[Frame] = []
    calls: dict[int, Frame] = {}
    parts: defaultdict[int, list[Entry]] = defaultdict(list)
    for entry in entries:
        header = entry.header
        if header.kind in ANSWERS and header.seq - header.meta["call"] <= ANSWER_WINDOW:
            if frame := calls.get(header.meta["call"]):
                _add_answer(frame, load(entry), limit)
        elif header.kind == RESPONSE_KIND:
            parts[header.meta["exchange"]].append(entry)
        elif not start <= header.seq < stop or header.kind == "open":
            continue
        elif header.kind == "sample" and found and found[-1].header.kind == "sample":
            found[-1].count += 1
        elif header.kind == USAGE_KIND:
            reply = [*parts.pop(header.meta.get("exchange", 0), []), entry]
            found.append(_reply_frame([*map(load, reply)], limit))
        elif (frame := _frame(load(entry), limit)).texts or header.kind != REQUEST_KIND:
            found.append(frame)
            calls[header.seq] = frame
    return found


def _frame(entry: Entry, limit: int) -> Frame:
    frame = Frame(entry.header, unread=entry.payload is None)
    if entry.header.kind in ANSWERS:
        _add_answer(frame, entry, limit)
    elif entry.payload is not None:
        frame.texts = _cut_all(_texts(entry), limit)
    return frame


def _reply_frame(parts: Sequence[Entry], limit: int) -> Frame:
    header = parts[-1].header
    unread = any(part.payload is None for part in parts)
    frame = Frame(header, usage=Usage.from_meta(header.meta), unread=unread)
    if not unread:
        text = "".join(part.data(dict)["text"] for part in parts)
        frame.texts = _cut_all(exchanges.replied(text, header.meta), limit)
    return frame


def _add_answer(frame: Frame, entry: Entry, limit: int) -> None:
    frame.answer = entry.header
    if entry.payload is None:
        frame.unread = True
    elif entry.header.kind == "verdict":
        frame.output = _cut("referee", entry.data(Judged).output, limit)
    else:
        answered = entry.data(Answered)
        frame.output = _cut("output", answered.output, limit)
        frame.exit_code, frame.notice = answered.exit_code, answered.notice
        frame.size = answered.size


def _texts(entry: Entry) -> list[tuple[str, str]]:
    header = entry.header
    if header.kind == "call":
        called = entry.data(Called)
        unknown = [("tool", called.tool)] if header.meta["tool"] is None else []
        return [*unknown, *((name, as_text(value)) for name, value in called.args.items())]
    if header.kind == "room":
        return [("brief", entry.data(RoomOpened).brief)]
    if header.kind == REQUEST_KIND:
        return [*exchanges.sent(entry.data(dict))]
    return []


def _cut_all(texts: Sequence[tuple[str, str]], limit: int) -> list[Text]:
    """A refused call may have any number of arguments, so those past a few share one text."""
    few, rest = texts[:8], texts[8:]
    if rest:
        few = [*few, ("more", "\n".join(f"{label}: {text}" for label, text in rest))]
    return [_cut(label[:60], text, limit) for label, text in few]


def _cut(label: str, text: str, limit: int) -> Text:
    shown = text[:limit]
    # Half a colour code would be shown raw.
    if len(text) > limit and "m" not in shown[(escape := shown.rfind("\x1b[", -20)) :]:
        shown = shown if escape < 0 else shown[:escape]
    return Text(label, shown, len(text) - len(shown))
