"""Task files: a goal, a time limit, a starting character and the world that it is played in."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from bashpar.errors import InvalidError
from bashpar.files import Strict
from bashpar.formats.worlds.island import feasibility
from bashpar.rules.goals import parse_goal
from bashpar.rules.samples import Sample
from bashpar.rules.world_result import Checkpoint, Tally, WorldRules

BUILT_IN = "built-in"
_LONGEST_TASK_SECONDS = 30 * 24 * 3600


class StartingCharacter(Strict):
    """The built-in world makes this character. On a real server, the assigned one must match."""

    level: int | None = Field(None, ge=1, le=255)
    zone: int | None = Field(None, ge=1)
    money: int | None = Field(None, ge=0, le=10**9)


class WorldSettings(Strict):
    server: str = BUILT_IN
    """The built-in world, or the name under which an admin has set up a real server."""
    ports: tuple[Annotated[int, Field(ge=1024, le=65535)], ...] = Field((), max_length=8)
    """The real server's game ports, which a run's container reaches on its own loopback."""
    speed: float = Field(1, ge=1, le=1000)
    """Game seconds for each real second, in the built-in world."""

    @property
    def built_in(self) -> bool:
        return self.server == BUILT_IN

    @model_validator(mode="after")
    def _suit_the_server(self) -> Self:
        if self.built_in and self.ports:
            raise InvalidError("the built-in world has no ports; remove them, or name a server")
        if not self.built_in and not self.ports:
            raise InvalidError("declare the server's game ports, such as ports = [3724, 8085]")
        if not self.built_in and self.speed != 1:
            raise InvalidError("only the built-in world can be sped up; remove `speed`")
        if len(set(self.ports)) < len(self.ports):
            raise InvalidError("a port is listed twice; remove one")
        return self


class Task(Strict):
    title: str = Field(min_length=1, max_length=100)
    goal: str
    time_limit_seconds: int = Field(gt=0, le=_LONGEST_TASK_SECONDS)
    hardcore: bool = False
    sample_seconds: int = Field(15, ge=1)
    notes: str = Field("", max_length=20_000)
    """Added to the brief."""
    character: StartingCharacter = StartingCharacter()
    checkpoints: tuple[Checkpoint, ...] = Field((), max_length=100)
    world: WorldSettings = WorldSettings()

    @property
    def rules(self) -> WorldRules:
        return WorldRules(
            self.goal, self.time_limit_seconds, self.checkpoints, self.hardcore, self.sample_seconds
        )

    @property
    def start(self) -> dict[str, int]:
        """What the task says of its starting character."""
        return self.character.model_dump(exclude_none=True)

    def check_start(self, start: Sample) -> None:
        """Raise InvalidError unless a real server's character can start this task."""
        for key, wanted in self.start.items():
            if (found := getattr(start, key)) != wanted:
                raise InvalidError(
                    f"the task starts with {key} {wanted}, and the character has {found}; reset it"
                )
        Tally(self.rules, start)

    @field_validator("goal")
    @classmethod
    def _canonical(cls, goal: str) -> str:
        return str(parse_goal(goal))


class TaskFile(Task):
    """A task that is about to be pinned, and so must suit the built-in world that is installed."""

    @model_validator(mode="after")
    def _be_playable(self) -> Self:
        rules = self.rules
        if self.world.built_in:
            feasibility.check(rules, self.start)
        return self
