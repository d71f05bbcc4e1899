"""A room's `room.toml`."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from pydantic import Field, model_validator

from bashpar.errors import InvalidError
from bashpar.files import Strict, matching, suggest

Identifier = Annotated[
    str,
    matching(
        r"[a-z][a-z0-9_]{0,47}",
        "up to 48 lowercase letters, digits and underscores, starting with a letter",
    ),
]
RESERVED_TOOLS = ("bash", "read_file", "write_file", "give_up", "room", "submit", "open_run")


def schema_mistake(schema: Mapping[str, Any], args: object) -> str | None:
    """Say how the arguments fail the schema, if they do."""
    error = best_match(Draft202012Validator(schema).iter_errors(args))
    if error is None:
        return None
    where = ".".join(map(str, error.absolute_path))
    return f"{where}: {error.message[-300:]}" if where else error.message[-300:]


class Goal(Strict):
    name: Identifier
    description: str
    args: dict[Identifier, dict[str, Any]] = Field(default_factory=dict)
    """The JSON Schema of each argument. All are required, and no other is allowed."""
    example: dict[str, Any] = Field(default_factory=dict)
    """Valid arguments, for asking whether the referee can judge the untouched room."""

    @property
    def input_schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": self.args,
            "required": list(self.args),
            "additionalProperties": False,
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name in RESERVED_TOOLS:
            raise ValueError(f"the name {self.name!r} is taken by a built-in tool; pick another")
        try:
            Draft202012Validator.check_schema(self.input_schema)
        except SchemaError as error:
            raise ValueError(f"args is not JSON Schema: {error.message}") from None
        if mistake := schema_mistake(self.input_schema, self.example):
            raise ValueError(f"example must fit args: {mistake}")
        return self


class Dial(Strict):
    low: int
    default: int
    high: int
    meaning: str

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.low <= self.default <= self.high:
            raise ValueError("default must be from low to high")
        return self


class RoomManifest(Strict):
    title: str
    skill: str
    goal: Goal
    dials: dict[Identifier, Dial] = Field(default_factory=dict)

    def settle(self, chosen: Mapping[str, int], *, origin: str) -> dict[str, int]:
        """Return a value for every dial: the chosen one, or its default."""
        for name, value in chosen.items():
            dial = self.dials.get(name)
            if dial is None:
                raise InvalidError(f"{origin}.{name}: no such dial; {suggest(name, [*self.dials])}")
            if not dial.low <= value <= dial.high:
                fix = f"use {dial.low} to {dial.high}"
                raise InvalidError(f"{origin}.{name}: {value} is out of range; {fix}")
        return {name: chosen.get(name, dial.default) for name, dial in self.dials.items()}
