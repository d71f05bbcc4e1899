"""Checks that an export's entrants kept to the season's quota of ranked runs."""

from collections import defaultdict
from collections.abc import Sequence, Set

from bashpar.audit.index import Index, Listed
from bashpar.audit.report import DiffersError, NotMadeError
from bashpar.rules.rulings import SeasonRuling, room_rulings
from bashpar.rules.settings import Rules
from bashpar.wording import counted


def check_quota(
    index: Index, rules: Rules, chain: Sequence[SeasonRuling], rechecked: Set[str]
) -> str:
    """Count as the server did when each run opened. `rechecked` runs were audited anew since."""
    if index.heats is None:
        raise NotMadeError("this export doesn't say which runs were heats; ask for a new one")

    def is_given_back(run: Listed, made: int) -> bool:
        if run.facts.publication == "published" and run.facts.id not in rechecked:
            return any(each.returned and each.ruling <= made for each in run.corrections)
        # A recheck drops a run's corrections, so any ruling on its rooms may have returned it.
        return bool(room_rulings(chain[run.opened_under : made], run.facts.course))

    used: defaultdict[tuple[str, str], list[Listed]] = defaultdict(list)
    for run in index.runs:
        facts = run.facts
        if facts.mode == "ranked" and facts.counts and facts.id not in index.heats:
            earlier = used[facts.entrant, facts.course if rules.quota_per_course else ""]
            if sum(not is_given_back(it, run.opened_under) for it in earlier) >= rules.ranked_runs:
                limit = counted(rules.ranked_runs, "ranked run")
                raise DiffersError(f"run {facts.id} passes {facts.entrant}'s limit of {limit}")
            earlier.append(run)
    heats = f", but for {counted(len(index.heats), 'run')} in heats" if index.heats else ""
    return f"no entrant opened over {counted(rules.ranked_runs, 'ranked run')}{heats}"
