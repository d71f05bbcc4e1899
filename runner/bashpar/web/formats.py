"""Templates' filters for numbers, times and words. What is unknown is a dash, never zero."""

from decimal import Decimal

from bashpar import tables
from bashpar.wording import counted, stopwatch

BLANK = "–"


def to_par(score: float | None) -> str:
    """A mean keeps its decimals."""
    if score is None:
        return BLANK
    return str(tables.ToPar(score)).replace("-", "−") if score == int(score) else signed(score)


def number(value: float | None, places: int = 0) -> str:
    return BLANK if value is None else f"{value:,.{places}f}".replace("-", "−")


def signed(value: float) -> str:
    return f"{round(value, 2):+g}".replace("-", "−") if round(value, 2) else "0"


def percent(share: float) -> str:
    return f"{share:.0%}"


def dollars(usd: float | None) -> str:
    if usd is None:
        return BLANK
    if not 0 < usd < 1:
        return f"${usd:,.2f}"
    # Three digits that count, so that small costs can be told apart.
    whole, _, cents = f"{Decimal(f'{usd:.3g}'):f}".partition(".")
    return f"${whole}.{cents:0<2}"


def size(count: int) -> str:
    for unit, bytes_in_it in ("GB", 1e9), ("MB", 1e6), ("KB", 1e3):
        if count >= bytes_in_it:
            return f"{count / bytes_in_it:,.1f} {unit}"
    return counted(count, "byte")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return BLANK
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f}".removesuffix(".0") + " s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02} s".removesuffix(" 00 s")
    return f"{minutes // 60} h {minutes % 60:02} min".removesuffix(" 00 min")


def clock(seconds: float) -> str:
    """Write a moment of play as a stopwatch shows it."""
    return stopwatch(int(seconds))


def moment(at: float | None) -> str:
    return BLANK if at is None else tables.moment(at)


def ending(status: str, abandoned: bool | None = False) -> str:
    """An abandoned run was given up, or ran out of time for want of any call."""
    if abandoned and status != "gave_up":
        return "fell silent"
    return status.replace("_", " ")


def sentence(message: str) -> str:
    """Turn an error's message into a sentence."""
    return f"{message[:1].upper()}{message[1:].removesuffix('.')}."
