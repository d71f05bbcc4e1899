"""A room's `room.toml`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import msgspec
from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from pydantic import Field, model_validator

from bashpar.errors import InvalidError, TooLargeError
from bashpar.files import Strict, matching, suggest

Identifier = Annotated[
    str,
    matching(
        r"[a-z][a-z0-9_]{0,47}",
        "up to 48 lowercase letters, digits and underscores, starting with a letter",
    ),
]
RESERVED_TOOLS = ("bash", "read_file", "write_file", "give_up", "room", "submit", "open_run")
MAX_BATCH = 200
ARGUMENT_BYTES = 64 << 10


def questions_in(args: Mapping[str, Any]) -> list[Any]:
    """Return the questions in one call of an instrument."""
    return list(args["batch"]) if "batch" in args else [args]


def _mistake(validator: Draft202012Validator, args: object) -> str | None:
    error = best_match(validator.iter_errors(args))
    if error is None:
        return None
    where = ".".join(map(str, error.absolute_path))
    return f"{where}: {error.message[-300:]}" if where else error.message[-300:]


def _require_fit(validator: Draft202012Validator, args: object, name: str, kind: str) -> None:
    if len(msgspec.json.encode(args)) > ARGUMENT_BYTES:
        raise TooLargeError(f"the limit for {kind}'s arguments is {ARGUMENT_BYTES >> 10} KB")
    if mistake := _mistake(validator, args):
        raise InvalidError(f"the arguments don't fit {name}, at no cost: {mistake}")


class Goal(Strict):
    name: Identifier
    description: str
    args: dict[Identifier, dict[str, Any]] = Field(default_factory=dict)
    """The JSON Schema of each argument. All are required, and no other is allowed."""
    example: dict[str, Any] = Field(default_factory=dict)
    """Valid arguments, for asking whether the referee can judge the untouched room."""

    @property
    def input_schema(self) -> dict[str, Any]:
        return _object_schema(self.args, required=list(self.args))

    def mistake(self, args: Mapping[str, Any]) -> str | None:
        """Say how the arguments fail the schema, if they do."""
        return _mistake(Draft202012Validator(self.input_schema), args)

    def check(self, args: Mapping[str, Any]) -> None:
        _require_fit(Draft202012Validator(self.input_schema), args, self.name, "a goal")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name in RESERVED_TOOLS:
            raise ValueError(f"the name {self.name!r} is taken by a built-in tool; pick another")
        _check_example(self.input_schema, self.example)
        return self


class Instrument(Strict):
    description: str
    args: dict[Identifier, dict[str, Any]] = Field(default_factory=dict)
    """The JSON Schema of each argument of one question. All are required."""
    example: dict[str, Any] = Field(default_factory=dict)
    """A question that every instance answers."""

    @property
    def question_schema(self) -> dict[str, Any]:
        return _object_schema(self.args, required=list(self.args))

    @property
    def input_schema(self) -> dict[str, Any]:
        """It is looser than `check`, because providers refuse a tool whose schema is a `oneOf`."""
        batch = {
            "type": "array",
            "maxItems": MAX_BATCH,
            "items": self.question_schema,
            "description": "Several questions, in place of the other arguments.",
        }
        return _object_schema(self.args | {"batch": batch}, required=[])

    def check(self, name: str, args: Mapping[str, Any]) -> None:
        """Raise InvalidError or TooLargeError unless these are one question, or a batch alone."""
        single, batch = self._validators
        _require_fit(batch if "batch" in args else single, args, name, "an instrument")

    @cached_property
    def _validators(self) -> tuple[Draft202012Validator, Draft202012Validator]:
        batch = _object_schema({"batch": self.input_schema["properties"]["batch"]}, required=[])
        return Draft202012Validator(self.question_schema), Draft202012Validator(batch)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "batch" in self.args:
            raise ValueError("the argument name 'batch' is taken by batches; pick another")
        _check_example(self.question_schema, self.example)
        return self


def _object_schema(properties: Mapping[str, Any], required: list[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _check_example(schema: dict[str, Any], example: Mapping[str, Any]) -> None:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"args is not JSON Schema: {error.message}") from None
    if mistake := _mistake(Draft202012Validator(schema), example):
        raise ValueError(f"example must fit args: {mistake}")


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
    instruments: dict[Identifier, Instrument] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in self.instruments.keys() & {self.goal.name, *RESERVED_TOOLS}:
            raise ValueError(f"instruments.{name}: another tool has this name; pick another")
        return self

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
