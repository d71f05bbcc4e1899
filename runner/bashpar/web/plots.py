"""The geometry of charts. Places are percentages, so a chart fits any width at one text size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

_MOST_STEPS = 5
_LABEL_WIDTH, _LABEL_HEIGHT = 12, 9
"""The room that a short label takes on a phone, in percent."""


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[float]
    """In order of place. The first and the last are the axis's ends."""
    write: Callable[[float], str]
    logarithmic: bool = False

    def place(self, value: float) -> float:
        scale = math.log if self.logarithmic else float
        start, end = scale(self.ticks[0]), scale(self.ticks[-1])
        return round(100 * (scale(value) - start) / (end - start), 2)


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    style: str
    says: str
    """What hovering over it shows."""
    label: str = ""
    href: str | None = None
    span: tuple[float, float] | None = None
    """The interval of its y."""


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    line: Sequence[tuple[float, float]]
    dots: Sequence[Dot] = ()
    levels: dict[str, float] = field(default_factory=dict)
    """Named values of y, each drawn as a rule."""
    filled: bool = False

    @property
    def points(self) -> str:
        return " ".join(f"{self.x.place(x)},{100 - self.y.place(y):.2f}" for x, y in self.line)

    @property
    def labels(self) -> list[tuple[float, float, str]]:
        """Return each label with its place. Dots that lie close together share one."""
        groups: list[tuple[float, float, list[str]]] = []
        for dot in (dot for dot in self.dots if dot.label):
            x, y = self.x.place(dot.x), self.y.place(dot.y)
            for near_x, near_y, names in groups:
                if abs(x - near_x) < _LABEL_WIDTH and abs(y - near_y) < _LABEL_HEIGHT:
                    names.append(dot.label)
                    break
            else:
                groups.append((x, y, [dot.label]))
        return [(x, y, ", ".join(names)) for x, y, names in groups]


def frontier_plot(x: Axis, y: Axis, dots: Sequence[Dot]) -> Plot:
    """Letter the dots in their order. The line joins the frontier, whose dots are `official`."""
    line = staircase(sorted((dot.x, dot.y) for dot in dots if dot.style == "official"))
    return Plot(x, y, line, [replace(dot, label=letters(index)) for index, dot in enumerate(dots)])


def letters(index: int) -> str:
    """Name a dot as a spreadsheet names its columns. Ranks won't do, since they may tie."""
    return (letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def linear_ticks(values: Sequence[float], least_step: float = 1) -> list[float]:
    """Return two or more round numbers that span the values."""
    low, high = min(values), max(values)
    rough = max((high - low) / _MOST_STEPS, least_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
    first = math.floor(low / step)
    return [index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)]


def time_ticks(most_seconds: float) -> list[float]:
    """Return ticks from zero that are round in seconds, minutes or hours."""
    unit = 3600 if most_seconds > 4 * 3600 else 60 if most_seconds > 120 else 1
    return [tick * unit for tick in linear_ticks([0, most_seconds / unit])]


def log_ticks(values: Sequence[float]) -> list[float]:
    """Return the powers of ten that span values above zero."""
    first = math.floor(math.log10(min(values)))
    last = max(math.ceil(math.log10(max(values))), first + 1)
    return [10.0**power for power in range(first, last + 1)]


def staircase(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Join points so that each one's y holds until the next x."""
    steps = list(points[:1])
    for x, y in points[1:]:
        steps += [(x, steps[-1][1]), (x, y)]
    return steps
