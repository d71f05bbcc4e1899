"""`room check --calibrate`: how a room's baseline scores at each setting of its dials."""

import statistics
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from hashlib import sha256

from bashpar.formats.courses.bench import Bench
from bashpar.formats.courses.check import draft_room
from bashpar.formats.courses.layout import RoomInstance
from bashpar.formats.courses.pack import RoomSource
from bashpar.formats.courses.states import scratch_blobs
from bashpar.judging.referees import Referees


@dataclass(frozen=True)
class Spread:
    room: str
    dials: dict[str, int]
    seeds: int
    cleared: int
    mean: float
    deviation: float
    """The standard deviation between seeds: how much of one score is luck."""
    scores: dict[int, int]
    """How many seeds gave each score to par."""


async def calibrate(
    referees: Referees,
    source: RoomSource,
    dials: Mapping[str, int],
    seeds: int,
    progress: Callable[[], None],
) -> Spread:
    """Play the baseline on the same seeds at every call. Raise RoomError if it crashes."""
    room, played = replace(await draft_room(referees.sandboxes.backend, source), dials=dials), []
    with scratch_blobs() as blobs, closing(Bench(referees, source, room, blobs)) as bench:
        for number in range(seeds):
            seed = sha256(f"calibration {number}".encode()).hexdigest()
            played.append(await bench.play_baseline(RoomInstance(referees, room, seed)))
            progress()
    scores = sorted(score.to_par for score in played)
    return Spread(
        room=room.name,
        dials=dict(dials),
        seeds=seeds,
        cleared=sum(score.cleared for score in played),
        mean=round(statistics.fmean(scores), 2),
        deviation=round(statistics.pstdev(scores), 2),
        scores=dict(Counter(scores)),
    )
