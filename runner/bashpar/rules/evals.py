"""What an eval plays, agents by rooms by seeds by repeats, and how far it is."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bashpar.errors import InvalidError

SOLVER = "solver"
DEFAULT_SEEDS = "1-10"
MAX_SEEDS_CHARACTERS = 2000

EvalState = Literal["running", "stopped", "done"]


@dataclass(frozen=True)
class EvalRequest:
    agents: list[str]
    """Each is NAME, NAME@VERSION, or `solver` for the rooms' reference solvers."""
    course: str | None = None
    """`main` by default; in a season that was made of a folder, all of it."""
    rooms: list[str] = field(default_factory=list)
    """All of the course's by default. Each is a run of its own."""
    whole_course: bool = False
    """Play the course as one run."""
    seeds: str | None = None
    """Names and ranges, as in `1-10,17`. By default 1-10, or 1 if no room takes a seed."""
    repeats: int = 1
    dials: dict[str, int] = field(default_factory=dict)
    """For a single room."""
    concurrency: int = 4
    budget_usd: float | None = None
    season: str | None = None
    """The open one by default."""


@dataclass(frozen=True)
class Resumption:
    """None keeps what the eval had."""

    concurrency: int | None = None
    budget_usd: float | None = None
    """For the whole eval, with what it has spent."""


@dataclass(frozen=True, kw_only=True)
class EvalProgress:
    id: str
    entrant: str
    season: str
    agents: list[str]
    created_at: float
    state: EvalState
    reason: str | None
    """Why it stopped."""
    total: int
    played: int
    live: int
    spent_usd: float
    """By the runs that are over, void ones too."""
    budget_usd: float | None
    budget_reached: bool
    """It stopped because of that budget."""
    seconds_left: float | None


class Seeds:
    """Names and ranges of practice seeds. A range is never spelled out, so it may be long."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_SEEDS_CHARACTERS:
            raise InvalidError(f"write the seeds in at most {MAX_SEEDS_CHARACTERS} characters")
        self._parts = [_seed_part(part.strip()) for part in text.split(",")]
        ranges = sorted((each.start, each.stop) for each in self._parts if isinstance(each, range))
        names = [each[0] for each in self._parts if not isinstance(each, range)]
        overlap = any(ranges[at][0] < ranges[at - 1][1] for at in range(1, len(ranges)))
        if overlap or len(set(names)) < len(names):
            raise InvalidError("a seed is named twice; ask for repeats to play one again")
        self._count = sum(map(len, self._parts))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> str:
        return str(self.as_written(index))

    def as_written(self, index: int) -> str | int:
        for part in self._parts:
            if index < len(part):
                return part[index]
            index -= len(part)
        raise IndexError(index)


def _seed_part(text: str) -> range | tuple[str]:
    if numbers := re.fullmatch(r"(0|[1-9][0-9]{0,14})(?: *- *(0|[1-9][0-9]{0,14}))?", text):
        if span := range(int(numbers[1]), int(numbers[2] or numbers[1]) + 1):
            return span
    elif re.fullmatch(r"\w[\w-]{0,59}", text) and not text.endswith("-"):
        return (text,)
    raise InvalidError(f"{text[:60]!r} is neither a seed nor a range; write them as in 1-10,17")


class Place(NamedTuple):
    """Of a cell in its grid. Each counts from 0."""

    agent: int
    room: int
    seed: int
    repeat: int


class Grid(NamedTuple):
    """Numbers the cells so that an eval which stops early has still paired all its agents."""

    agents: int
    rooms: int
    seeds: int
    repeats: int

    @property
    def size(self) -> int:
        return self.agents * self.rooms * self.seeds * self.repeats

    def place(self, cell: int) -> Place:
        cell, agent = divmod(cell, self.agents)
        cell, room = divmod(cell, self.rooms)
        repeat, seed = divmod(cell, self.seeds)
        return Place(agent, room, seed, repeat)
