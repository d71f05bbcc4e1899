"""One room's conversation, which is kept valid and small enough for the model to answer.

Providers word a full context in many ways, or not at all, so no message is ever matched. When a
short request works and the conversation doesn't, the conversation is trimmed.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from .models import Model, Results
from .trial import FILLER, RAISE_CONTEXT, ask_for_ok, user
from .turns import ModelTurn
from .web import HttpError, Json, T, retrying

NUDGE = "The room isn't cleared yet. Go on by calling a tool."
CUT_OFF = "Your reply was cut off. Think less, and call a tool."
FORGOTTEN = "\n\n(Your earliest steps in this room are left out to save space.)"
LEAST_TRIES = 4
"""Before empty replies are taken for a lasting failure."""
_SHORT_CHARS = 400
_PADDING_TOKENS = 256
_KEY_OR_ACCOUNT = (401, 402)


class ModelError(Exception):
    """The model can't be used for now. The message names the cause."""


@dataclass(frozen=True)
class _Step:
    """A turn and its answer, which are only ever dropped together."""

    turn: ModelTurn
    results: Results = ()

    def halved(self) -> "_Step":
        """Return the step with each of its long texts cut to half."""
        calls = {
            call.id: replace(call, args={k: _halved(v) for k, v in call.valid_args.items()})
            for call in self.turn.calls
        }
        text, reasoning = _halved(self.turn.text), _halved(self.turn.reasoning)
        turn = replace(self.turn, text=text, reasoning=reasoning, calls=list(calls.values()))
        return _Step(turn, [(calls[call.id], _halved(result)) for call, result in self.results])


@dataclass
class Conversation:
    model: Model
    system: str
    opening: str
    tools: Sequence[Json]
    on_turn: Callable[[ModelTurn], object]
    warn: Callable[[str], object]
    _steps: list[_Step] = field(default_factory=list)
    _forgot: bool = False
    _first_count: int | None = None
    _least_count: int = 0
    """The fewest tokens that the provider can count in the next prompt, if it reads it all."""
    _trusted_chars: int = 0
    """Up to this size, low counts are taken for the provider's way of counting."""

    def add(self, turn: ModelTurn, results: Results) -> None:
        self._steps.append(_Step(turn, results))
        self._least_count += sum(len(text.split()) for _, text in results)

    def next_turn(self) -> ModelTurn:
        """Return a turn that has a call or a whole text, or raise ModelError."""
        tries, nudge, overflowed = 0, list[_Step](), False
        while True:
            try:
                turn = retrying(
                    lambda: self.model.ask(self.system, self._messages(nudge), self.tools)
                )
            except HttpError as error:
                if not (self._is_to_blame(error) and self._trim()):
                    raise ModelError(str(error)) from None
                continue
            overflowed = self._was_truncated(turn, nudge, again=overflowed)
            if turn.usable and not overflowed:
                self._steps += nudge
                self.on_turn(turn)
                return turn
            self._count(turn)
            if overflowed:
                cut = f"its server read only {turn.tokens.prompt:,} tokens of the prompt"
                if not self._trim():
                    raise ModelError(f"its context can't hold the brief: {cut}. {RAISE_CONTEXT}")
                self.warn(f"Warning: the model's context is full: {cut}. {RAISE_CONTEXT}.")
                continue
            tries += 1
            nudge[:] = [_Step(ModelTurn(cut=turn.cut))]
            limit = self.model.max_tokens
            at_our_limit = limit and turn.tokens.output >= limit
            # Ollama drops a tool call that it can't parse, and a shorter history won't help.
            swallowed = turn.tokens.output > 1 and not turn.cut
            may_trim = tries >= (LEAST_TRIES if swallowed else 2) and not at_our_limit
            trimmed = may_trim and self._trim()
            if not trimmed and tries >= LEAST_TRIES:
                raise ModelError(_why_unusable(turn))

    def _messages(self, more: Sequence[_Step] = (), padding: str = "") -> list[Json]:
        messages = [user(self.opening + (FORGOTTEN if self._forgot else "") + padding)]
        for step in (*self._steps, *more):
            messages += step.turn.with_thinking or self.model.said(step.turn)
            nudge = user(CUT_OFF if step.turn.cut else NUDGE)
            messages += self.model.results(step.results) if step.results else [nudge]
        return messages

    def _count(self, turn: ModelTurn) -> None:
        """A reply that isn't acted on is billed all the same."""
        self.on_turn(ModelTurn(tokens=turn.tokens))

    def _is_to_blame(self, error: HttpError) -> bool:
        if not self._steps or error.status in _KEY_OR_ACCOUNT:
            return False
        try:
            self._count(ask_for_ok(self.model))
        except HttpError:
            return False
        return True

    def _was_truncated(self, turn: ModelTurn, nudge: Sequence[_Step], *, again: bool) -> bool:
        """Tell whether the provider left part of the prompt out, as Ollama does without a word."""
        counted, least = turn.tokens.prompt, self._least_count
        self._least_count = counted
        self._first_count = self._first_count or counted
        if not again and (counted in (0, self._first_count) or counted >= least):
            return False
        # Counts also fall when a server drops old thinking, or leaves its cache out of them.
        # But only a full context fails to grow when the first message does.
        padded = self._messages(nudge, FILLER * _PADDING_TOKENS)
        if (chars := len(json.dumps(padded))) < self._trusted_chars:
            return False
        try:
            check = self.model.terse().ask(self.system, padded, self.tools)
            self._count(check)
            if 0 < check.tokens.prompt < counted + _PADDING_TOKENS // 2:
                return True
        except HttpError:
            pass  # A refusal shows that the provider doesn't silently truncate.
        self._trusted_chars = 0 if again else 2 * chars
        return False

    def _trim(self) -> bool:
        """Give up the least that may help. False if nothing is left to give up."""
        steps = self._steps
        if not steps:
            return False
        if any(step.turn.with_thinking for step in steps):
            # Thinking is dropped first, since providers refuse it once earlier turns have changed.
            steps[:] = [replace(s, turn=replace(s.turn, with_thinking=None)) for s in steps]
        elif len(steps) == 1 and (halved := steps[0].halved()) != steps[0]:
            steps[0] = halved
        else:
            del steps[: (len(steps) + 1) // 2]
            self._forgot = True
        self._least_count = self._trusted_chars = 0
        return True


def _why_unusable(turn: ModelTurn) -> str:
    stop = turn.stop[:80] or "no reason given"
    ending = f"{stop}, after {turn.tokens.output:,} tokens"
    if not turn.cut or stop in ("refusal", "content_filter"):
        return f"its replies are empty, withheld, or calls that its server can't parse ({ending})"
    return (
        f"its replies reach the token limit before any call ({ending}); "
        "raise that limit or the context, or lower the effort"
    )


def _halved(value: T) -> T | str:
    is_long = isinstance(value, str) and len(value) > _SHORT_CHARS
    return shortened(str(value), len(str(value)) // 2) if is_long else value


def shortened(text: str, limit: int) -> str:
    """Keep the start and the end, where headers and errors are."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit - limit // 2], text[len(text) - limit // 2 :]
    return f"{head}\n[{len(text) - limit} characters left out]\n{tail}"
