"""Trying a model out before a run is on record."""

from .models import Model
from .turns import ModelTurn
from .web import HttpError, Json

FILLER = " the"
"""One token in every common vocabulary."""
RAISE_CONTEXT = (
    "Raise it on its server (OLLAMA_CONTEXT_LENGTH, llama.cpp's --ctx-size, vLLM's --max-model-len)"
)
_SYSTEM = "Be brief."
_BRIEF_AND_REPLY_TOKENS = 3000
_MOST_TRIED_TOKENS = 30_000


def user(text: str) -> Json:
    return {"role": "user", "content": text}


def ask_for_ok(model: Model, filler_tokens: int = 0) -> ModelTurn:
    return model.ask(_SYSTEM, [user(f"{FILLER * filler_tokens}\nSay OK.".strip())], [])


def tool_fault(model: Model) -> str | None:
    """Ask for one tool call, and say why none came. Raise HttpError if no reply comes."""
    schema = {"type": "object", "properties": {}}
    tool = {"name": "ready", "description": "Say that you are ready.", "input_schema": schema}
    turn = model.ask(_SYSTEM, [user("Call the tool `ready`.")], [tool])
    if turn.calls:
        return None
    if turn.cut:
        return f"the model reached its token limit ({turn.stop:.80}) before it called a tool"
    return "the model called no tool when asked to; it or its chat template may not support tools"


def context_fault(model: Model, output_chars: int) -> str | None:
    """Say so if the context can't hold a brief, one output and a reply. None also if unknown.

    Raises:
        HttpError: The server refuses the key, the account or the model's name.
    """
    needed = min(_BRIEF_AND_REPLY_TOKENS + output_chars // 2, _MOST_TRIED_TOKENS)
    try:
        short = ask_for_ok(model.terse())
    except HttpError as error:
        if error.status in (401, 402, 403, 404):
            raise
        return None
    try:
        long = ask_for_ok(model.terse(), needed)
    except HttpError as error:
        if error.passing:
            return None
        sign = f"a prompt of that size was refused: {error.detail:.300}"
    else:
        # Counts that don't grow with the prompt say nothing about it.
        if short.tokens.prompt < long.tokens.prompt < needed:
            sign = f"its server read only {long.tokens.prompt:,} and dropped the rest"
        elif short.text and not (long.text or long.tokens.output):
            sign = "a prompt of that size got an empty reply"
        else:
            return None
    return (
        f"the model's context is too small: a room needs {needed:,} tokens, and {sign}. "
        + RAISE_CONTEXT
    )
