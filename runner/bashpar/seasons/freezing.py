"""Turns a draft into a manifest: builds images, proves rooms, and stores sources by hash."""

import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import cast

from bashpar.errors import InvalidError
from bashpar.judging.referees import Referees
from bashpar.rules.seeds import commitment
from bashpar.seasons.course import Course
from bashpar.seasons.manifest import CourseEntry, Manifest, TaskPin
from bashpar.seasons.pinning import Draft, Pinner, Pinning, Workshop, format_named


@dataclass(frozen=True)
class Frozen:
    """A season that is ready to be signed and stored."""

    manifest: Manifest
    definition: str
    secrets: dict[str, str]
    """By holdout course; the season's own is under the empty name."""
    blobs: dict[str, bytes]
    courses: dict[str, Course]
    sources: dict[str, str]
    """As in the draft."""


async def freeze(
    draft: Draft,
    formats: Mapping[str, Pinner],
    referees: Referees,
    workshop: Workshop,
    public_key: str,
    seeds: int,
    report: Callable[[str], None],
) -> Frozen:
    """Prove each course as pinned on this many seeds. Raise InvalidError with what that finds."""
    file, blobs = draft.file(), {}

    def keep(content: bytes) -> str:
        digest = sha256(content).hexdigest()
        blobs[digest] = content
        return digest

    report("pinning sources and images")
    if draft.sources.keys() != file.formats.keys():
        raise InvalidError(f"{draft.origin}: the draft's courses aren't those that the file names")
    pinners = {name: format_named(formats, format) for name, format in file.formats.items()}
    pinnings = {
        name: Pinning(name, source, file, draft.origin, referees, keep, workshop, report)
        for name, source in draft.sources.items()
    }
    pins = {name: await pinner.pin(pinnings[name]) for name, pinner in pinners.items()}
    holdouts = [name for name, course in file.courses.items() if course.holdout]
    drawn = {name: secrets.token_hex(32) for name in ["", *holdouts]}
    entries = {
        name: CourseEntry(
            format=course.format,
            pins_sha256=keep(pins[name].model_dump_json(indent=1).encode()),
            holdout_commitment=commitment(drawn[name]) if course.holdout else None,
            target_to_par=course.target_to_par,
        )
        for name, course in file.courses.items()
    }
    manifest = Manifest(
        **{key: value for key, value in file if key not in ("title", "courses", "tasks")},
        title=file.title or file.name,
        frozen_at=int(time.time()),
        public_key=public_key,
        commitment=commitment(drawn[""]),
        image=await referees.sandboxes.backend.build(),
        courses=entries,
        tasks={name: cast(TaskPin, pins[name]) for name in file.tasks},
    )
    courses = {name: each.load(manifest, name, blobs.__getitem__) for name, each in pinners.items()}
    problems = []
    for name, pinner in pinners.items() if seeds else ():
        problems += await pinner.prove(pinnings[name], courses[name], seeds)
    if problems:
        raise InvalidError("\n".join(["the season isn't frozen; mend these rooms:", *problems]))
    return Frozen(manifest, draft.definition, drawn, blobs, courses, draft.sources)
