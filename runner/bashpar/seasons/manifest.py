"""The signed manifest.

The manifest holds only a hash of a course's pins, so it can be public while a holdout is sealed.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec
from pydantic import model_validator

from bashpar.files import Strict
from bashpar.rules.retarget import Retarget, Retargeted
from bashpar.rules.settings import Rules, require_known_scorer
from bashpar.rules.world_result import WorldRules
from bashpar.sandbox.backend import Isolation, Limits


def formats_of(courses: Mapping[str, Any], tasks: Iterable[str]) -> dict[str, str]:
    """Name the format of each course and task, of a manifest or of a season's file."""
    return {name: course.format for name, course in courses.items()} | dict.fromkeys(tasks, "task")


class CourseEntry(Strict):
    format: str = "course"
    pins_sha256: str
    holdout_commitment: str | None = None
    """Only a holdout has one."""
    target_to_par: int | None = None


class TaskPin(Strict):
    rules: WorldRules
    definition: dict[str, Any]


class Manifest(Strict):
    format: Literal[1] = 1
    name: str
    title: str
    frozen_at: int
    public_key: str
    commitment: str
    ranked: bool
    isolation: Isolation
    rules: Rules
    limits: Limits
    image: str | None
    """The base image, in which generators and referees run."""
    courses: dict[str, CourseEntry]
    tasks: dict[str, TaskPin]
    retargeted: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_scorer_first(cls, table: object) -> object:
        """A later scorer may bring keys of its own, whose errors would hide the cause."""
        if isinstance(table, dict) and isinstance(rules := table.get("rules"), dict):
            require_known_scorer(rules.get("scorer"))
        return table

    @property
    def formats(self) -> dict[str, str]:
        return formats_of(self.courses, self.tasks)

    @property
    def holdouts(self) -> list[str]:
        return [name for name, course in self.courses.items() if course.holdout_commitment]

    def plays_rounds(self, course: str) -> bool:
        return self.rules.round_seeds > 0 and course in self.holdouts

    def retarget_of(self, course: str) -> Retarget | None:
        """Return the retarget that set this course's dials, if one did."""
        if self.retargeted is None:
            return None
        return msgspec.convert(self.retargeted, Retargeted).courses.get(course)
