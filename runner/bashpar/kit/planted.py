"""How a room without a solver proves that it can be cleared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Planted:
    """An attempt made from the hidden answer, which `room check` judges in place of a solver's."""

    args: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    """Written into the room first."""
