"""What each host writes down: its events as its own clock tells them, in rotated files."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from bashpar.kit import Dice, File, Gzipped

_ZONE_HOURS = (-8, -5, -3, 1, 2, 9)
_ROTATION = ("service.log.3.gz", "service.log.2.gz", "service.log.1", "service.log")


def stamp(at_ms: int, zone_hours: int = 0) -> str:
    minute, rest_ms = divmod(at_ms + zone_hours * 3_600_000, 60_000)
    zone = f"{zone_hours:+03d}:00" if zone_hours else "Z"
    return f"{_minute(minute)}:{rest_ms // 1000:02d}.{rest_ms % 1000:03d}{zone}"


def host_lines(
    dice: Dice, events: Sequence[tuple[int, str]], clocks: int, start_ms: int, end_ms: int
) -> list[str]:
    """Stamp the events with a clock as unreliable as the `clocks` dial says."""
    ahead_s = _signed(dice, 35, 200) if clocks else 0
    zone_hours = dice.pick(_ZONE_HOURS) if clocks >= 2 else 0
    timeline = [(at_ms, message, 0) for at_ms, message in events]
    if clocks in (1, 2):
        side = "ahead of" if ahead_s > 0 else "behind"
        timeline.append((start_ms, f"INFO timesync clock is {abs(ahead_s)}s {side} true time", 0))
    for _ in range(2 if clocks >= 2 else 0):
        step_s = _signed(dice, 35, 120)
        message = (
            f"WARN timesync clock stepped {'forward' if step_s > 0 else 'back'} {abs(step_s)}s"
        )
        timeline.append((dice.between(start_ms + 1, end_ms), message, step_s))
    lines = []
    for at_ms, message, step_s in sorted(timeline, key=lambda event: event[0]):
        ahead_s += step_s
        lines.append(f"{stamp(at_ms + ahead_s * 1000, zone_hours)} {message}\n")
    return lines


def rotated(dice: Dice, lines: Sequence[str]) -> dict[str, File]:
    cuts = [len(lines) * (25 * part + dice.between(-10, 10)) // 100 for part in (1, 2, 3)]
    files: dict[str, File] = {}
    for name, start, end in zip(_ROTATION, [0, *cuts], [*cuts, len(lines)], strict=True):
        text = "".join(lines[start:end])
        files[name] = Gzipped(text) if name.endswith(".gz") else text
    return files


def _signed(dice: Dice, low: int, high: int) -> int:
    return dice.between(low, high) * dice.pick((-1, 1))


@lru_cache(maxsize=1024)
def _minute(minute: int) -> str:
    return datetime.fromtimestamp(minute * 60, UTC).strftime("%Y-%m-%dT%H:%M")
