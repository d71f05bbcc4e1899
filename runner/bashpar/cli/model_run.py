"""`bashpar run`: the built-in agent, on the entrant's machine and with their own model."""

import os
from dataclasses import dataclass
from typing import Annotated, Literal

import typer

from bashpar.agents.builtin import APIS, Agent, HttpError, Model, ModelError, Tokens, trial
from bashpar.cli.connection import connect_to_play
from bashpar.cli.model_play import ShownRun
from bashpar.cli.options import AsJson, Dials, Ranked, Room, Season, Seed, Yes, mode_of, read_dials
from bashpar.cli.output import print_json, print_table, say, scorecard_table
from bashpar.cli.ranked import warn_of_baseline, worth_repeating
from bashpar.client import Client, Run
from bashpar.errors import InvalidError, UnavailableError
from bashpar.tables import printable
from bashpar.wire import RunView


@dataclass(frozen=True)
class _Provider:
    base_url: str
    api: str = "chat"
    key_env: str | None = None


_PROVIDERS = {
    "ollama": _Provider("http://127.0.0.1:11434/v1"),
    "llama.cpp": _Provider("http://127.0.0.1:8080/v1"),
    "vllm": _Provider("http://127.0.0.1:8000/v1"),
    "openai": _Provider("https://api.openai.com/v1", "responses", "OPENAI_API_KEY"),
    "anthropic": _Provider("https://api.anthropic.com/v1", "messages", "ANTHROPIC_API_KEY"),
}
_ProviderName = Literal["ollama", "llama.cpp", "vllm", "openai", "anthropic"]


@dataclass(frozen=True)
class _Played:
    run: RunView
    tokens: Tokens


def run(
    model: Annotated[str, typer.Option(help="The model's name at its provider.")],
    course: Annotated[str, typer.Argument(help="A course or a world task.")] = "main",
    provider: Annotated[_ProviderName, typer.Option(help="Sets the next three.")] = "ollama",
    base_url: Annotated[str | None, typer.Option(help="Up to and including /v1.")] = None,
    api: Annotated[
        Literal["chat", "responses", "messages"] | None, typer.Option(help="The format.")
    ] = None,
    key_env: Annotated[str | None, typer.Option(help="The variable that holds the key.")] = None,
    effort: Annotated[str | None, typer.Option(help="Reasoning effort, such as high.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="For each reply.")] = None,
    temperature: Annotated[
        float | None, typer.Option(min=0, max=2, help="A small model needs a low one, such as 0.2.")
    ] = None,
    turns: Annotated[int, typer.Option(min=1, help="For each room.")] = Agent.turns_per_room,
    output_chars: Annotated[
        int, typer.Option(min=100, help="How much of each output the model sees.")
    ] = Agent.output_chars,
    seed: Seed = None,
    room: Room = None,
    dials: Dials = None,
    season: Season = None,
    ranked: Ranked = False,
    repeat: Annotated[
        bool, typer.Option("--repeat", help="Then play the A/A repeat that makes it official.")
    ] = False,
    resume: Annotated[
        str | None, typer.Option(metavar="RUN", help="Play on in a run that is open.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Have a model play a course. It is a practice run unless you give --ranked."""
    if repeat and not (ranked or resume):
        raise InvalidError("only a ranked run has a repeat; add --ranked")
    preset = _PROVIDERS[provider]
    # A provider's key goes to another address only when it is named.
    key = _key(key_env or (None if base_url else preset.key_env))
    address = base_url or preset.base_url
    chosen = APIS[api or preset.api](address, model, key, effort, max_tokens, temperature)
    _try_out(chosen, output_chars, ranked=ranked)

    def play(client: Client, opened: Run) -> _Played:
        with ShownRun(client, opened) as shown:
            agent = Agent(
                chosen, shown.on_turn, output_chars, turns_per_room=turns, warn=shown.warn
            )
            try:
                agent.play(shown)
            except ModelError as error:
                raise UnavailableError(f"the model failed: {error}") from None
        played = _Played(opened.view(), shown.tokens)
        if not as_json:
            _show(played)
        return played

    with connect_to_play() as client:
        if resume:
            opened = client.run(resume)
        else:
            if ranked:
                warn_of_baseline(client, course, season, yes=yes)
            opened = client.open_run(
                course,
                mode_of(ranked),
                seed=seed,
                season=season,
                room=room,
                dials=read_dials(dials),
            )
        first, second = play(client, opened), None
        if repeat and worth_repeating(first.run):
            second = play(client, client.open_run(mode="ranked", repeat_of=opened.id))
    if as_json:
        print_json(vars(first) | {"repeat": second})


def _key(variable: str | None) -> str | None:
    key = os.environ.get(variable, "").strip() if variable else None
    if key is not None and not (key and key.isascii() and key.isprintable()):
        raise InvalidError(f"${variable} holds no key; set it, or name another with --key-env")
    return key


def _try_out(model: Model, output_chars: int, *, ranked: bool) -> None:
    """Fail before a run is on record, since a mistyped model must not become a baseline."""
    if not model.base_url.startswith(("http://", "https://")):
        raise InvalidError(f"{model.base_url!r} is not a model's address; try http://HOST:PORT/v1")
    try:
        tool_fault = trial.tool_fault(model)
        context_fault = trial.context_fault(model, output_chars)
    except HttpError as error:
        raise UnavailableError(
            f"the model can't be used, so no run was opened: {error}\n"
            "Check --model, and --provider or --base-url."
        ) from None
    if context_fault:
        context_fault += ", or lower --output-chars"
    for fault in filter(None, (context_fault, tool_fault)):
        if ranked:
            raise InvalidError(f"no ranked run was opened, since {fault}")
        say(f"Warning: {printable(fault)}.", error=True)


def _show(played: _Played) -> None:
    view, tokens = played.run, played.tokens
    if view.card.rooms:
        print_table(scorecard_table(view.card, f"Run {view.id} ({view.mode})"))
    say(f"{view.status}: {view.reason}")
    say(
        f"Self-reported tokens: {tokens.input:,} input, {tokens.output:,} output, "
        f"{tokens.cache_read:,} cache read, {tokens.cache_write:,} cache write."
    )
