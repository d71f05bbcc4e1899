"""What the commands that rule share: their options, and the tables of who would move."""

from collections.abc import Iterator
from typing import Annotated

import typer

from bashpar.cli.output import Part, print_result
from bashpar.rules.previews import Move, Place, Preview
from bashpar.tables import Table, ToPar

Reason = Annotated[str, typer.Option(help="It is signed and public.")]
Course = Annotated[str | None, typer.Option(help="If several courses have the room.")]
Yes = Annotated[bool, typer.Option("--yes", help="Don't ask, even at a terminal.")]
OnlyPreview = Annotated[bool, typer.Option("--preview", help="Show who would move, and stop.")]


def print_preview(changes: Preview | None, as_json: bool) -> None:
    print_result(changes, [*changed(changes), "Nothing was ruled."], as_json)


def changed(changes: Preview | None) -> Iterator[Part]:
    if changes and changes.runs:
        runs = [
            (it.run, it.entrant, ToPar(it.before or 0), ToPar(it.after or 0), it.returned)
            for it in changes.runs
        ]
        yield Table(("run", "entrant", "before", "after", "back in quota"), runs)
    if not changes or not changes.moves:
        yield "Nobody moves on any board."
        return
    rows = [
        (it.course, it.board, it.entrant, _place(it, it.before), _place(it, it.after))
        for it in changes.moves
    ]
    yield Table(("course", "board", "entrant", "before", "after"), rows)


def _place(move: Move, place: Place | None) -> str:
    if place is None:
        return "not listed"
    words = [f"#{place.rank}" if place.rank else place.mark]
    if place.value is not None:
        value = f"{place.value:.10g}"
        if move.board in ("absolute", "holdout"):
            # Not `ToPar`, since a holdout's score is a mean.
            value = f"{place.value:+.10g}" if place.value else str(ToPar(0))
        words.append(f"with {value}")
    if place.baseline is not None:
        words.append(f"from a baseline of {ToPar(place.baseline)}")
    return " ".join(words)
