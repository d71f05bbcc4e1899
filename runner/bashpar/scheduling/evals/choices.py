"""The agents and rooms that a request for an eval names, checked and pinned. It blocks."""

from pathlib import Path
from typing import Any

from bashpar.agents.hosted import harnesses, versions
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.errors import ForbiddenError, InvalidError
from bashpar.files import require_known
from bashpar.league.accounts import LOCAL
from bashpar.league.admission import SOLVER_PIN, Application, check_course
from bashpar.league.seasons import Season, is_pack
from bashpar.rules.evals import SOLVER, EvalRequest
from bashpar.store.database import Database

MAX_AGENTS = 16


def pick_agents(
    database: Database, home: Path, entrant: str, request: EvalRequest
) -> list[dict[str, Any]]:
    if not 1 <= len(request.agents) <= MAX_AGENTS:
        raise InvalidError(f"an eval has 1 to {MAX_AGENTS} agents")
    entries: list[dict[str, Any]] = []
    labels: list[str] = []
    for reference in request.agents:
        if reference != SOLVER:
            agent = versions.find_agent(database, entrant, reference)
            harnesses.api_for(AgentManifest.model_validate(agent.manifest), home, holdout=False)
            pin, label = versions.pin_of(agent), f"{agent.name}@{agent.version}"
        elif entrant == LOCAL.name:
            pin, label = SOLVER_PIN, SOLVER
        else:
            raise ForbiddenError("only an admin or the server's operator may enter the solver")
        labels.append(label)
        if (copies := labels.count(label)) > 1:
            label = f"{label} ({copies})"
        entries.append({"entrant": entrant, "agent": pin, "label": label})
    return entries


def pick_rooms(season: Season, request: EvalRequest) -> list[dict[str, Any]]:
    manifest = season.manifest
    all_of_it = request.course is None and is_pack(manifest.name)
    names = list(manifest.formats) if all_of_it else [request.course or "main"]
    if not manifest.courses and not all_of_it:
        raise InvalidError(
            f"{manifest.name} has only world tasks, on which `bashpar heat start` compares agents; "
            "for rooms, give --season or --pack"
        )
    for name in names:
        practice = Application(entrant="", season=manifest.name, course=name, mode="practice")
        check_course(manifest, practice)
        if not season.courses[name].rooms:
            raise InvalidError(
                f"{name} is a world task; `bashpar heat start` compares agents on it"
            )
    if request.whole_course:
        if all_of_it or request.rooms or request.dials:
            raise InvalidError("a whole course takes no folder, rooms or dials")
        course = season.courses[names[0]]
        seeded = bool(set(course.room_names) - course.fixed_rooms)
        return [{"name": names[0], "course": names[0], "alone": None, "seeded": seeded}]
    homes = {room: name for name in names for room in season.courses[name].room_labels}
    chosen = list(dict.fromkeys(request.rooms or homes))
    if request.dials and len(chosen) > 1:
        raise InvalidError("dials belong to one room; name that room alone")
    rooms = []
    for room in chosen:
        require_known(room, homes, "there is no room")
        course = season.courses[homes[room]]
        alone = course.pick(room, request.dials)
        seeded = course.room_names[alone["index"]] not in course.fixed_rooms
        rooms.append({"name": room, "course": homes[room], "alone": alone, "seeded": seeded})
    return rooms
