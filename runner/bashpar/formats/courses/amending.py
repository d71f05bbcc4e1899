"""Reads a corrected referee, and proves it before any run is judged by it."""

from dataclasses import replace
from functools import partial

from bashpar.errors import InvalidError
from bashpar.formats.courses.check import check_room
from bashpar.formats.courses.layout import RoomInstance, generate
from bashpar.formats.courses.pack import RoomSource
from bashpar.formats.courses.room import Room
from bashpar.judging.referees import Referees, RoomError
from bashpar.rules.seeds import practice_seed

_SEEDS_COMPARED = 3


def read_room(upload: bytes) -> RoomSource:
    try:
        return RoomSource.model_validate_json(upload)
    except ValueError as error:
        raise InvalidError(f"the body is not a room's source: {str(error)[:500]}") from None


def corrected_files(source: RoomSource, frozen: Room, in_force: Room) -> dict[str, str]:
    """Return the files that differ from the frozen ones. All else of the room stays as pinned."""
    pinned, generator = frozen.code.sources, f"rooms/{frozen.name}/generator.py"
    files = {path: text for path, text in source.sources.items() if pinned.get(path) != text}
    for path in files:
        if path == generator or path.startswith("bashpar/"):
            raise InvalidError(
                f"{path} isn't the frozen one; an amendment corrects only a referee, "
                "so put it back, or withdraw the room"
            )
    if frozen.code.patched(files) == in_force.code:
        raise InvalidError(f"this referee of {frozen.name} is the one in force; correct it first")
    return files


async def prove(
    referees: Referees, source: RoomSource, frozen: Room, files: dict[str, str], seeds: int
) -> None:
    """Raise InvalidError unless it leaves the room as it was, and passes `room check`."""
    room = replace(frozen, code=frozen.code.patched(files))
    for number in range(_SEEDS_COMPARED):
        seed = practice_seed(frozen.name, str(number))
        try:
            before = await generate(RoomInstance(referees, frozen, seed))
            after = await generate(RoomInstance(referees, room, seed))
        except RoomError as error:
            raise InvalidError(f"the corrected sources don't load: {error}") from None
        if before.digest != after.digest:
            raise InvalidError(f"{', '.join(files)} would change the room itself, not its referee")
    checking = partial(check_room, referees, source, room, levels=[room.dials], frozen=True)
    if seeds and (problems := await checking(seeds=seeds)):
        raise InvalidError("\n".join(["nothing is amended; mend the referee:", *problems]))
