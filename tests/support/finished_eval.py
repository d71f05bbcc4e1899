"""An eval of any size, written straight into a server's database."""

import random

from sqlalchemy import insert

from bashpar.rules.access import Viewer
from bashpar.rules.evals import EvalRequest
from bashpar.scheduling.evals.booking import book
from bashpar.store.tables.agents import ScheduledRunRow, ScheduleRow
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.evals import EvalRow
from tests.support.hosted import submit


def finished_eval(league, entrant, runs):
    """Put an eval of two agents on three rooms on record, with no play. Stop the queue first."""
    for name in "ab":
        submit(entrant, "solve", name=name)
    service, dice = league.service, random.Random(runs)
    request = EvalRequest(["a", "b"], "main", seeds=f"1-{runs // 6}", season="tiny")
    owner, season = Viewer(entrant.name, "entrant", "member"), service.seasons.get("tiny")
    eval_id = book(service.database, league.home, season, owner, request)
    ids = [f"{eval_id}{cell:08x}" for cell in range(runs // 6 * 6)]
    same = {"season": "tiny", "format": "course", "course": "main", "mode": "practice"}
    same |= {"nonce": "", "seed": "", "manager": "", "number": 0, "serial": None, "opened_at": 0}
    ended = {
        "status": "cleared",
        "publication": "published",
        "cleared": [True],
        "agent": {"name": "a"},
    }
    template = RunRow(**same, **ended, entrant=entrant.name).model_dump()
    rows = [template | {"id": each, "to_par": dice.randint(-3, 10)} for each in ids]
    claims = [
        {"run": each, "schedule": eval_id, "entry": cell, "number": cell, "closed": True}
        for cell, each in enumerate(ids)
    ]
    with service.database.write() as session:
        session.get_one(ScheduleRow, eval_id).state = "done"
        session.get_one(EvalRow, eval_id).played = len(ids)
        session.connection().execute(insert(RunRow), rows)
        session.connection().execute(insert(ScheduledRunRow), claims)
    return eval_id
