"""Looking into what entrants did."""

from typing import Annotated

from pydantic import Field

from bashpar.actions.action import action
from bashpar.agents.hosted import versions
from bashpar.league.accounts import Accounts
from bashpar.league.review import Reviewer
from bashpar.league.run_queries import RunFilter
from bashpar.rules.access import Viewer, require_power
from bashpar.rules.facts import Mode
from bashpar.rules.review import Review
from bashpar.search.searcher import Searcher
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.wire import SearchPage


@action("oversee")
def review_season(reviewer: Reviewer, overseer: Viewer, season: str) -> Review:
    """What deserves a look in a season's runs, each with its evidence. A flag changes no score."""
    return reviewer.review(season)


@action()
def get_agent_source(
    database: Database, blobs: Blobs, accounts: Accounts, viewer: Viewer, entrant: str, name: str
) -> tuple[list[bytes], str]:
    """An agent's zip as it was uploaded: NAME for its newest version, or NAME@VERSION.

    Admins and auditors get anyone's, and an entrant their own.
    """
    if entrant != viewer.name:
        require_power(viewer, "oversee")
    agent = versions.find_agent(database, accounts.find(entrant).name, name)
    return [blobs.get(agent.source_blob, agent.blob_owner)], f"{agent.name}-{agent.version}"


@action()
def search_runs(
    searcher: Searcher,
    viewer: Viewer,
    text: str,
    season: str | None = None,
    entrant: str | None = None,
    mode: Mode | None = None,
    after: str | None = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 50,
) -> SearchPage:
    """Find text, in any case, in the calls and outputs of the runs whose ledgers you may read."""
    wanted = RunFilter(season=season, entrant=entrant, mode=mode)
    return searcher.search(viewer, text, wanted, after, limit)
