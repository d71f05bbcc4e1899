"""A world task's rules, and a run's result as a pure function of the judge's samples."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from bashpar.errors import InvalidError
from bashpar.rules.goals import parse_goal
from bashpar.rules.progress import Progress
from bashpar.rules.samples import Sample, Watch

WorldEnd = Literal["met", "died", "out_of_time"]
Ranking = Literal["time", "score", "xp"]

# A healthy server can seem to skip one and a half intervals after a login, and a far teleport
# defers its save again.
_STALE_AFTER_INTERVALS = 4


@dataclass(frozen=True)
class Checkpoint:
    """A place to visit: a zone, or all within `radius` of a point on a map, at any height
    unless `z` is given.
    """

    name: str
    zone: int | None = None
    map: int | None = None
    x: float | None = None
    y: float | None = None
    z: float | None = None
    radius: float | None = None

    def __post_init__(self) -> None:
        circle = (self.map, self.x, self.y, self.radius)
        is_zone = self.zone is not None and all(part is None for part in (*circle, self.z))
        is_circle = self.zone is None and None not in circle
        if not (is_zone or is_circle):
            raise InvalidError(
                f"checkpoint {self.name!r}: give either a zone, or a map, x, y and radius"
            )
        if self.radius is not None and not self.radius > 0:
            raise InvalidError(f"checkpoint {self.name!r}: the radius must be above 0")

    def reached_by(self, sample: Sample) -> bool:
        if self.x is None or self.y is None or self.radius is None:
            return sample.zone == self.zone
        rise = 0 if self.z is None else sample.z - self.z
        distance = math.hypot(sample.x - self.x, sample.y - self.y, rise)
        return sample.map == self.map and distance <= self.radius


@dataclass(frozen=True)
class WorldRules:
    """All of a task that decides a result."""

    goal: str
    time_limit_seconds: float
    checkpoints: tuple[Checkpoint, ...] = ()
    hardcore: bool = False
    sample_seconds: float = 15.0

    def __post_init__(self) -> None:
        kind = parse_goal(self.goal).kind
        if not 0 < self.sample_seconds <= self.time_limit_seconds < math.inf:
            raise InvalidError(
                f"the sample interval ({self.sample_seconds:g} s) must be above 0 and no longer "
                f"than the time limit ({self.time_limit_seconds:g} s), which must be finite"
            )
        if kind == "checkpoints" and not self.checkpoints:
            raise InvalidError("the goal `checkpoints` needs at least one checkpoint; add some")
        if len({checkpoint.name for checkpoint in self.checkpoints}) < len(self.checkpoints):
            raise InvalidError("two checkpoints share a name; rename one")

    @property
    def watch(self) -> Watch:
        return parse_goal(self.goal).watch

    @property
    def ranking(self) -> Ranking:
        if self.hardcore:
            return "xp"
        return "score" if parse_goal(self.goal).kind == "score" else "time"


@dataclass(frozen=True)
class WorldResult:
    end: WorldEnd | None = None
    """None when the samples didn't end the run: it is live, or stopped for another cause."""
    met: bool = False
    met_seconds: float | None = None
    play_seconds: float = 0.0
    xp_earned: int = 0
    level: int = 1
    deaths: int = 0
    score: float | None = None
    """XP per hour, for a `score` goal alone."""
    checkpoints_reached: tuple[str, ...] = ()
    """Names, in the order reached."""
    warning: str | None = None


class Tally:
    """Judges a run one sample at a time. Live play and the audit both use it.

    Raises:
        InvalidError: The task can't be played from this start.
    """

    def __init__(self, rules: WorldRules, start: Sample) -> None:
        self._rules = rules
        self._goal = parse_goal(rules.goal)
        self._start = self._last = self._last_new_save = start
        self._end: WorldEnd | None = None
        self._met_seconds: float | None = None
        self._play_seconds = 0.0
        self._xp_earned = 0
        self._level = start.level
        self._deaths = 0
        self._longest_unsaved_seconds = 0.0
        self._progress = Progress()
        self._reached: list[str] = []
        self._unreached = list(rules.checkpoints)
        self._visit(start)
        self._refuse_unplayable_start()

    def add(self, sample: Sample) -> WorldEnd | None:
        """Judge the next sample, and return how the run ended once it has.

        A sample from after the end or the time limit counts for nothing.
        """
        if self._end:
            return self._end
        if not sample.play_seconds >= self._play_seconds:
            raise InvalidError(
                f"the play clock went back from {self._play_seconds} s to {sample.play_seconds} s"
            )
        limit = self._rules.time_limit_seconds
        self._play_seconds = min(sample.play_seconds, limit)
        if sample.play_seconds <= limit:
            self._judge(sample)
        if not self._end and sample.play_seconds >= limit:
            self._end = "out_of_time"
        return self._end

    def result(self) -> WorldResult:
        """Return the result that stands if no more samples come."""
        score = self._progress.score(0 if self._end == "met" else self._rules.time_limit_seconds)
        return WorldResult(
            end=self._end,
            met=self._met_seconds is not None,
            met_seconds=self._met_seconds,
            play_seconds=self._play_seconds,
            xp_earned=self._xp_earned,
            level=self._level,
            deaths=self._deaths,
            score=score if self._goal.kind == "score" else None,
            checkpoints_reached=tuple(self._reached),
            warning=self._rare_saves_warning(),
        )

    def _refuse_unplayable_start(self) -> None:
        start = self._start
        if start.play_seconds != 0:
            raise InvalidError(f"the first sample is at {start.play_seconds} s, not at the start")
        if self._goal.kind == "achpoints" and start.achievement_points is None:
            raise InvalidError(
                f"the goal {self._goal} needs achievement points, which the game's database "
                "doesn't hold; give the judge Achievement.dbc or an export of it"
            )
        if self._rules.hardcore and start.dead:
            raise InvalidError("a hardcore run can't start with a dead character; revive it")
        if self._is_met(start):
            raise InvalidError(
                f"the character already meets the goal {self._goal} at the start; "
                "change the goal or the starting character"
            )

    def _judge(self, sample: Sample) -> None:
        self._time_saves(sample)
        # The counter catches a death that came and went; the state, one that it hasn't saved yet.
        fell = sample.dead and not self._last.dead
        self._deaths = max(self._deaths + fell, sample.deaths - self._start.deaths)
        self._last = sample
        if self._rules.hardcore and self._deaths:
            self._end = "died"
            # The dead earn nothing, but XP seen after a revival may have come after the death.
            if sample.dead and self._deaths == 1:
                self._earn(sample)
            return
        self._earn(sample)
        self._visit(sample)
        if self._met_seconds is None and self._is_met(sample):
            self._met_seconds = sample.play_seconds
            # Hardcore ranks by XP, so stopping at the goal would punish reaching it early.
            if not self._rules.hardcore:
                self._end = "met"

    def _earn(self, sample: Sample) -> None:
        self._xp_earned = max(self._xp_earned, sample.total_xp - self._start.total_xp)
        self._level = sample.level
        if self._goal.kind == "score":
            self._progress.add(sample.play_seconds, self._xp_earned)

    def _visit(self, sample: Sample) -> None:
        for checkpoint in [place for place in self._unreached if place.reached_by(sample)]:
            self._unreached.remove(checkpoint)
            self._reached.append(checkpoint.name)

    def _is_met(self, sample: Sample) -> bool:
        if self._goal.kind == "checkpoints":
            return not self._unreached
        if self._goal.kind == "score":
            return self._progress.score() >= (self._goal.amount or 0)
        return self._goal.met_by(sample)

    def _time_saves(self, sample: Sample) -> None:
        # The server saves only characters that are in the world.
        if sample.saved_at != self._last.saved_at or not (sample.online and self._last.online):
            self._last_new_save = sample
        unsaved_seconds = sample.play_seconds - self._last_new_save.play_seconds
        self._longest_unsaved_seconds = max(self._longest_unsaved_seconds, unsaved_seconds)

    def _rare_saves_warning(self) -> str | None:
        interval = self._rules.sample_seconds
        if self._longest_unsaved_seconds < _STALE_AFTER_INTERVALS * interval:
            return None
        return (
            f"the game server saves too rarely: the character played for "
            f"{self._longest_unsaved_seconds:.0f} s without a save, so times are late and short "
            f"visits are missed; set PlayerSaveInterval = {interval * 1000:.0f} in worldserver.conf"
        )


def world_result(rules: WorldRules, samples: Iterable[Sample]) -> WorldResult:
    """Judge a whole run, whose first sample is its start."""
    remaining = iter(samples)
    start = next(remaining, None)
    if start is None:
        raise InvalidError("the run has no samples, not even of its start")
    tally = Tally(rules, start)
    for sample in remaining:
        tally.add(sample)
    return tally.result()


def xp_by_time(samples: Sequence[Sample], result: WorldResult | None) -> list[tuple[float, int]]:
    """Return pairs of play seconds and XP earned, from a run's start and any of its later samples.

    The curve of a run that has a result ends on it, since not all XP that was seen counts.
    """
    gains = accumulate((each.total_xp - samples[0].total_xp for each in samples), max)
    curve = [(each.play_seconds, xp) for each, xp in zip(samples, gains, strict=True)]
    if result is None:
        return curve
    earlier = [point for point in curve if point[0] < result.play_seconds]
    return [*earlier, (result.play_seconds, result.xp_earned)]
