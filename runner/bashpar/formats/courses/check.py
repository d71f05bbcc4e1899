"""`room check`: proves a room over many seeds. Freezing a season runs it too."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from bashpar.background import cancel_and_wait
from bashpar.formats.courses.bench import Bench
from bashpar.formats.courses.manifest import RoomManifest
from bashpar.formats.courses.pack import RoomSource
from bashpar.formats.courses.proof import Proof, Solution
from bashpar.formats.courses.room import Room
from bashpar.formats.courses.solvers import NEAR_MISS, wrong_solvers
from bashpar.formats.courses.states import scratch_blobs
from bashpar.judging.code import Code, kit_sources
from bashpar.judging.referees import Referees, RoomError
from bashpar.sandbox.backend import Backend, Limits, SandboxWreckedError, Spec
from bashpar.sandbox.sandbox import RefusedError
from bashpar.store.blobs import Blobs

_LANES = 3
# A lane starts containers of its own, which a few plays would not repay.
_PLAYS_FOR_A_LANE = 4
# A wrong solver costs a whole play, and its result seldom depends on the seed.
_SEEDS_BETWEEN_ALL_WRONG_SOLVERS = 10


async def draft_room(backend: Backend, source: RoomSource) -> Room:
    """Make a room playable outside any season: as it is on disk, at its default dials."""
    base = await backend.build()
    image = await backend.build(source.image) if source.image else base
    code = Code(kit_sources() | source.sources, base)
    dials = source.manifest.settle({}, origin=source.name)
    return Room(source.name, source.manifest, dials, code, Spec(image, Limits()))


def standard_levels(manifest: RoomManifest) -> list[dict[str, int]]:
    """Return the low, default and high settings of the dials, none twice."""
    levels = [
        {name: getattr(dial, level) for name, dial in manifest.dials.items()}
        for level in ("low", "default", "high")
    ]
    return [dials for index, dials in enumerate(levels) if dials not in levels[:index]]


async def check_room(
    referees: Referees,
    source: RoomSource,
    room: Room,
    *,
    seeds: int,
    levels: Sequence[Mapping[str, int]] | None = None,
    progress: Callable[[], None] = lambda: None,
    frozen: bool = False,
) -> list[str]:
    """Return the problems found, each with its seed and dials; none if the room is sound.

    The seeds are the same at every check. Of each level, only the first seed that fails is
    reported. `progress` is called once for each seed at each level, skipped ones included. A
    `frozen` room's probes aren't tried, since only its referee can still be mended.

    Raises:
        SandboxUnavailableError
    """
    wrong = wrong_solvers(source)
    if NEAR_MISS not in wrong:
        return [f"rooms/{room.name}/wrong.py: no function {NEAR_MISS}(brief, step); add one"]
    rooms = [replace(room, dials=dials) for dials in levels or standard_levels(source.manifest)]
    failures: dict[int, dict[int, list[str]]] = {level: {} for level in range(len(rooms))}
    others: dict[int, Solution] = {}
    lowest = standard_levels(source.manifest)[0]

    async def lane(jobs: Iterator[tuple[int, int]], blobs: Blobs) -> None:
        with closing(Bench(referees, source, room, blobs)) as bench:
            for level, number in jobs:
                if not failures[level]:
                    plays_all = number % _SEEDS_BETWEEN_ALL_WRONG_SOLVERS == 1
                    proof = Proof(bench, rooms[level], number)
                    try:
                        if level not in others:
                            others[level] = await Proof(bench, rooms[level], 0).solution()
                        await proof.run(others[level], wrong if plays_all else [NEAR_MISS])
                        if plays_all and not frozen and not proof.problems:
                            await proof.try_probes()
                        if plays_all and source.has_baseline and rooms[level].dials == lowest:
                            await proof.try_baseline()
                    except (RoomError, RefusedError, SandboxWreckedError) as error:
                        proof.problems.append(str(error))
                    if proof.problems:
                        failures[level][number] = proof.problems
                progress()

    jobs = ((level, number) for level in failures for number in range(1, seeds + 1))
    width = min(_LANES, 1 + len(rooms) * seeds // _PLAYS_FOR_A_LANE)
    with scratch_blobs() as blobs:
        lanes = [asyncio.create_task(lane(jobs, blobs)) for _ in range(width)]
        try:
            await asyncio.gather(*lanes)
        finally:
            await cancel_and_wait(*lanes)
    return [
        f"{_place(rooms[level], min(failed))}: {problem.strip()}"
        for level, failed in failures.items()
        if failed
        for problem in failed[min(failed)]
    ]


def _place(room: Room, number: int) -> str:
    return ", ".join([f"seed {number}", *(f"{name}={value}" for name, value in room.dials.items())])
