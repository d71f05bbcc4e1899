"""Reading the site's pages without a browser."""

import html
import re
import time
from dataclasses import asdict

import httpx2

from bashpar.league.admission import Application, admit
from tests.support.bundles import outcome_of
from tests.support.records import alter_run


def visit(league, path, who=None, status=200, **options):
    """Get a page as the holder of a client's token, or as the public."""
    headers = {"accept": "text/html"} | ({"authorization": f"Bearer {who.token}"} if who else {})
    response = httpx2.get(
        league.url + path, headers=headers, timeout=120, trust_env=False, **options
    )
    assert response.status_code == status, response.text
    return response


def read(league, path, who=None, status=200):
    """Return a page's text, with single spaces."""
    markup = visit(league, path, who, status).text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def record_attempt(league, season, entrant, result, agent=None, usage=None):
    """Return the id of a published run of the task `demo`, which nobody played."""
    service = league.service
    asked = Application(entrant=entrant, season=season, course="demo", mode="ranked", agent=agent)
    ended = {"status": "out_of_time", "publication": "published", "ended_at": time.time()}
    with service.database.write() as session:
        session.add(admit(session, service.seasons, asked, service.manager_id, max_live=9))
        service.run_table._change(
            session, asked.run_id, result=asdict(result), usage=usage, **ended
        )
    return asked.run_id


def hold(league, run):
    """Make a published run fail its audit, by changing its score and auditing it again."""
    outcome_of(league, run)
    row = alter_run(league.service, run.id, publication="pending", to_par=-99)

    async def audit_again():
        league.service.publisher.take_up(row)

    league.wait_for(audit_again())
    assert outcome_of(league, run)["publication"] == "held"
