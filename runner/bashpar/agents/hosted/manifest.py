"""agent.toml: what an entrant says about their agent."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bashpar.files import Strict, matching

Harness = Literal["custom", "builtin", "claude-code", "codex", "opencode"]
Image = Literal["base", "python", "full"]
_Text = Annotated[
    str, Field(min_length=1, max_length=16_000), matching(r"[^\x00]*", "text without NUL")
]
_Name = Annotated[
    str,
    matching(
        r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}",
        "up to 40 letters, digits, dots, dashes and underscores, starting with a letter or digit",
    ),
]
_Model = Annotated[
    str,
    matching(
        r"[A-Za-z0-9][!-~]{0,199}",
        "the model's id at its provider: up to 200 ASCII characters, without spaces",
    ),
]
_Effort = Annotated[str, matching(r"[a-z]{1,20}", "one lowercase word, such as high")]


class AgentManifest(Strict):
    name: _Name
    harness: Harness = "custom"
    command: _Text | None = None
    """A line for bash, run in the agent's folder."""
    model: _Model | None = None
    models: tuple[_Model, ...] = Field((), max_length=8)
    """Further models that it may use. The first stands in for a missing `model`."""
    effort: _Effort | None = None
    instructions: _Text | None = None
    """Added to the prompt."""
    build: _Text | None = None
    """A line for bash that installs dependencies, run once at submission."""
    image: Image | None = None

    @model_validator(mode="before")
    @classmethod
    def _first_model_is_main(cls, given: object) -> object:
        if isinstance(given, dict) and isinstance(models := given.get("models"), list) and models:
            return {"model": models[0]} | given
        return given

    @model_validator(mode="after")
    def _fits_harness(self) -> Self:
        if self.harness == "custom" and not self.command:
            raise ValueError("give a command, or name a ready-made harness")
        if self.harness != "custom" and self.command:
            raise ValueError(f"{self.harness} has its own command; remove command or harness")
        if self.harness != "custom" and not self.model:
            raise ValueError(f"{self.harness} needs a model; add one")
        if self.harness == "builtin" and self.instructions:
            raise ValueError("the built-in agent takes no instructions; remove them")
        if self.effort and not self.model:
            raise ValueError("an effort needs a model; add one")
        return self

    @property
    def all_models(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.model, *self.models))))
