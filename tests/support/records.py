"""Puts finished runs on a league's record without playing them, through its own rules of entry."""

import secrets
import time

from bashpar.league.admission import Application, admit


def new_season(league, **table):
    return league.freeze(f"s{secrets.token_hex(4)}-1", **table)


def record_run(league, season, entrant, to_par=0, *, course="main", mode="ranked", **changes):
    """Return the id of a published run that cleared every room, unless the changes differ."""
    service = league.service
    asked = {key: changes.pop(key) for key in ("repeat_of", "agent", "schedule") if key in changes}
    application = Application(entrant=entrant, season=season, course=course, mode=mode, **asked)
    ended = {
        "status": "cleared",
        "publication": "published",
        "to_par": to_par,
        "cleared": [True] * len(service.seasons.get(season).courses[course].rooms),
        "seconds": 60,
        "ended_at": time.time(),
    }
    # One transaction, so that the manager never sees a live run to take up.
    with service.database.write() as session:
        session.add(admit(session, service.seasons, application, service.manager_id, max_live=9))
        service.run_table._change(session, application.run_id, **ended | changes)
    return application.run_id


def alter_run(service, run_id, **changes):
    """Change a run's row as no transition of the run table would."""
    with service.database.write() as session:
        return service.run_table._change(session, run_id, **changes)


def record_repeat(league, first, **changes):
    row = league.service.run_queries.get(first)
    same = {"course": row.course, "mode": row.mode, "repeat_of": first}
    return record_run(league, row.season, row.entrant, -9, **same | changes)


def record_official(league, *args, **changes):
    first = record_run(league, *args, **changes)
    record_repeat(league, first)
    return first
