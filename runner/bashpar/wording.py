"""Phrases that messages and pages share."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Write "1 room" or "1,200 rooms". Give the plural where it takes more than an s."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def stopwatch(seconds: int) -> str:
    """Write a time as 4:05, or 1:04:05."""
    minutes, rest = divmod(seconds, 60)
    hours_and_minutes = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours_and_minutes}:{rest:02}"
