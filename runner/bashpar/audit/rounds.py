"""Checks that an export's account of a holdout's rounds agrees with its runs."""

from collections.abc import Mapping, Sequence

from bashpar.audit.report import DiffersError, expect
from bashpar.rules.facts import RunFacts
from bashpar.rules.rounds import RoundSchedule
from bashpar.rules.seeds import round_nonce
from bashpar.wording import counted


def check_rounds(
    schedules: Sequence[RoundSchedule],
    runs: Sequence[RunFacts],
    nonces: Mapping[str, str],
    *,
    retired: bool,
) -> str:
    """The runs are the holdout's. `nonces` has those of the ledgers that were read, by run."""
    numbers = sorted({each.round for each in schedules})
    expect("the rounds' numbers", expected=[*range(1, len(numbers) + 1)], found=numbers)
    placed = sorted(run for each in schedules for run in each.runs)
    expect("the rounds' runs", expected=sorted(run.id for run in runs), found=placed)
    facts, played = {run.id: run for run in runs}, set()
    for schedule in schedules:
        if retired and schedule.state == "open":
            raise DiffersError(f"round {schedule.round} is unfinished, yet its secret is revealed")
        scored = [facts[run] for run in schedule.runs if not facts[run].void]
        for run in scored:
            nonce = round_nonce(schedule.round, schedule.runs[run.id])
            expect(f"the nonce of run {run.id}", expected=nonce, found=nonces.get(run.id, nonce))
            if run.entrant not in schedule.entrants:
                raise DiffersError(f"run {run.id} is of no entrant of its schedule")
        for entrant in {run.entrant for run in scored}:
            if (schedule.round, entrant) in played:
                raise DiffersError(f"{entrant} joined round {schedule.round} twice")
            played.add((schedule.round, entrant))
        firsts = [(run.entrant, schedule.runs[run.id]) for run in scored if run.counts]
        if len(set(firsts)) < len(firsts):
            raise DiffersError(f"a seed of round {schedule.round} was scored twice for one entrant")
    return f"every run is on a seed of its round, of {counted(len(numbers), 'round')} in all"
