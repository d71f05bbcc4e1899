"""Reads a terminal's colour codes. Other escapes stay in the text, where a page spells them out."""

import re
from collections.abc import Iterator

from rich.color import Color, ColorSystem

# `grep --color` and `gcc` follow each colour with "erase to the end of the line".
_CODES = re.compile(r"\x1b\[([0-9;]{0,60})m(?:\x1b\[K)?|\x1b\(B")
_LAYERS = {3: "fg", 9: "fg", 4: "bg", 10: "bg"}
_STYLES = {1: "bold", 3: "italic", 4: "underline"}
_STYLE_ENDS = {22: "bold", 23: "italic", 24: "underline"}


def coloured(text: str) -> list[tuple[str, str]]:
    """Return each stretch of the text after its CSS classes, which are never the text's own."""
    classes: dict[str, str] = {}
    first, *rest = _CODES.split(text)
    pieces = [("", first)]
    for codes, words in zip(rest[::2], rest[1::2], strict=True):
        if codes is not None:
            _apply(classes, (int(code or 0) for code in codes.split(";")))
        pieces.append((" ".join(classes.values()), words))
    return [piece for piece in pieces if piece[1]]


def plain(text: str) -> str:
    return _CODES.sub("", text)


def _apply(classes: dict[str, str], codes: Iterator[int]) -> None:
    for code in codes:
        tens, digit = divmod(code, 10)
        if code == 0:
            classes.clear()
        elif code in _STYLES:
            classes[_STYLES[code]] = _STYLES[code]
        elif code in _STYLE_ENDS:
            classes.pop(_STYLE_ENDS[code], None)
        elif (layer := _LAYERS.get(tens)) and digit == 9:
            classes.pop(layer, None)
        elif layer:
            classes[layer] = f"{layer}{_nearest(codes) if digit == 8 else digit}"


def _nearest(codes: Iterator[int]) -> int:
    """Bring one of 256 colours, or of all, down to the eight that can be read in light and dark."""
    by_number = next(codes, 5) == 5
    values = [min(next(codes, 0), 255) for _ in range(1 if by_number else 3)]
    colour = Color.from_ansi(*values) if by_number else Color.from_rgb(*values)
    return (colour.downgrade(ColorSystem.STANDARD).number or 0) % 8
