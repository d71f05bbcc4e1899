"""A ledger as a trajectory in the Agent Trajectory Interchange Format."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from bashpar.agents.gateway.transcript import REPLY_KINDS, Reply, ReplyReader
from bashpar.rules.entries import Called, Noted, Opening, RoomOpened
from bashpar.rules.ledger import Entry
from bashpar.rules.play import ANSWERS, Play
from bashpar.rules.usage import Usage

Json = dict[str, Any]

SCHEMA_VERSION = "ATIF-v1.8"
NOTES = (
    "Made from the run's ledger. Tool calls are those that reached the run. Messages, reasoning "
    "and metrics are present only where the gateway carried the model's traffic."
)


def trajectory(entries: Iterable[Entry], reported: Json | None = None) -> Iterator[bytes]:
    """Yield one JSON document in pieces, a step at a time. `reported` is self-reported usage."""
    entries = iter(entries)
    first = next(entries)
    opening = first.data(Opening)
    head = {
        "schema_version": SCHEMA_VERSION,
        "session_id": first.header.run,
        "agent": _agent(opening),
        "notes": NOTES,
    }
    yield _encode(head)[:-1] + b',"steps":['
    steps, count = _Steps(first, opening), 0
    for count, step in enumerate(steps.of(entries), start=1):
        yield b"," if count > 1 else b""
        yield _encode({"step_id": count} | step)
    usage, card = steps.play.usage, steps.play.card()
    totals = {f"total_{name}": n for name, n in _metrics(usage).items()} if usage.tokens else {}
    about = {name: getattr(opening, name) for name in ("season", "course", "mode", "entrant")}
    tail = {
        "final_metrics": totals | {"total_steps": count},
        "extra": about | {"card": card, "head": steps.head, "reported_usage": reported},
    }
    yield b"]," + _encode(tail)[1:] + b"\n"


class _Steps:
    def __init__(self, first: Entry, opening: Opening) -> None:
        self.play, self.head = Play(opening.rules, opening.rooms), first.hash
        self._opened = _step(first, "system", f"A {opening.mode} run of {opening.course} opened.")
        self._replies = ReplyReader()
        self._unanswered: dict[int, Json] = {}
        self._turn: Json | None = None
        """A model's turn that asked for a tool, held back for the call that follows."""

    def of(self, entries: Iterable[Entry]) -> Iterator[Json]:
        yield self._opened
        for entry in entries:
            self.play.apply(entry.header)
            self.head = entry.hash
            yield from self._take(entry)
        yield from self._leftovers()

    def _take(self, entry: Entry) -> Iterator[Json]:
        kind, meta = entry.header.kind, entry.header.meta
        if kind == "room":
            yield _step(entry, "user", entry.data(RoomOpened).brief)
        elif kind == "call":
            self._unanswered[entry.header.seq] = self._call(entry)
        elif kind in ANSWERS:
            yield self._unanswered.pop(meta["call"]) | {"observation": _observation(entry)}
        elif kind in REPLY_KINDS:
            if reply := self._replies.feed(kind, meta, entry.data(Json)):
                yield from self._model_turn(entry, reply)
        elif kind in ("pause", "resume"):
            yield _step(entry, "system", f"The run was {kind}d: {entry.data(Noted).reason}")
        elif kind == "end":
            yield from self._leftovers()
            message = f"The run ended as {meta['status']}: {entry.data(Noted).reason}"
            yield _step(entry, "system", message)

    def _call(self, entry: Entry) -> Json:
        called = entry.data(Called)
        step, self._turn = self._turn or _step(entry, "agent", ""), None
        call = {"tool_call_id": f"call-{entry.header.seq}", "function_name": called.tool}
        return step | {"tool_calls": [call | {"arguments": called.args}]}

    def _model_turn(self, entry: Entry, reply: Reply) -> Iterator[Json]:
        usage, said = Usage.from_meta(reply.meta), reply.said()
        if not usage.tokens:
            return
        extra = {"cache_write_tokens": usage.cache_write, "estimated": usage.estimated}
        step = _step(entry, "agent", said["text"]) | {
            "model_name": reply.meta["model"],
            "reasoning_content": said["reasoning"] or None,
            "metrics": _metrics(usage) | {"extra": extra},
            "llm_call_count": 1,
        }
        if not said["tool"]:
            yield step
            return
        if self._turn:
            yield self._turn
        self._turn = step

    def _leftovers(self) -> Iterator[Json]:
        yield from self._unanswered.values()
        if self._turn:
            yield self._turn
        self._unanswered, self._turn = {}, None


def _agent(opening: Opening) -> Json:
    if opening.agent is None:
        return {"name": opening.entrant, "version": "unknown"}
    agent = opening.agent
    named = {"name": agent["name"], "version": str(agent["version"])}
    return named | {"model_name": agent["model"], "extra": agent}


def _step(entry: Entry, source: str, message: str) -> Json:
    at = datetime.fromtimestamp(entry.header.at / 1000, UTC).isoformat(timespec="milliseconds")
    return {"timestamp": at, "source": source, "message": message}


def _observation(answer: Entry) -> Json:
    meta, data = answer.header.meta, answer.data(Json)
    extra: Json = {key: data[key] for key in ("exit_code", "truncated", "notice") if key in data}
    extra |= {key: meta[key] for key in ("outcome", "class", "refused") if key in meta}
    result = {"source_call_id": f"call-{meta['call']}", "content": data["output"], "extra": extra}
    return {"results": [result]}


def _metrics(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.tokens - usage.output,
        "completion_tokens": usage.output,
        "cached_tokens": usage.cache_read,
        "cost_usd": usage.cost_usd,
    }


def _encode(fields: Json) -> bytes:
    return msgspec.json.encode({name: value for name, value in fields.items() if value is not None})
