"""Phrases that messages and pages share."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Write "1 room" or "1,200 rooms". Give the plural where it takes more than an s."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"
