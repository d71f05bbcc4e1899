"""What deserves an admin's look, each with its evidence. A flag changes no score."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from bashpar.rules.conduct import SEQUENCE_COMMANDS, Conduct, Pass
from bashpar.rules.facts import RunFacts
from bashpar.rules.grouping import grouped
from bashpar.rules.settings import Rules

FlagKind = Literal[
    "low_baseline",
    "shared_agent",
    "shared_commands",
    "answer_without_work",
    "replayed_repeat",
    "intrusion",
]

FAR = 1 / 3
"""A baseline is far worse by this share of the range between a perfect score and the worst."""
_LONG_WORK_CALLS = 8
_MOST_EVIDENCE = 10


@dataclass(frozen=True)
class Evidence:
    text: str
    """It may quote an entrant's own words, or a sealed room's."""
    run: str | None = None
    seq: int | None = None
    """The position of an entry in that run's ledger."""


@dataclass(frozen=True)
class Flag:
    kind: FlagKind
    entrants: list[str]
    runs: list[str]
    """The runs under suspicion. The evidence may name others."""
    summary: str
    evidence: list[Evidence]


@dataclass(frozen=True)
class Review:
    season: str
    runs: int
    """How many were read."""
    flags: list[Flag]


@dataclass(frozen=True)
class Played:
    facts: RunFacts
    conduct: Conduct


@dataclass(frozen=True)
class Submitted:
    entrant: str
    agent: str
    """NAME@VERSION"""
    sha256: str


def flags(
    runs: Sequence[Played], baselines: Collection[str], agents: Iterable[Submitted], rules: Rules
) -> list[Flag]:
    """`runs` are a season's, practice too, oldest first. `baselines` has the ids of some."""
    competing = [run for run in runs if run.facts.mode != "practice"]
    return [
        *_low_baselines([run.facts for run in runs], baselines, rules),
        *_shared_agents(agents),
        *_shared_commands(competing),
        *_answers_without_work(competing),
        *_replayed_repeats(competing),
        *_intrusions(runs),
    ]


def _low_baselines(
    runs: Sequence[RunFacts], baselines: Collection[str], rules: Rules
) -> Iterator[Flag]:
    scored = (run for run in runs if run.to_par is not None and not run.void and not run.repeat_of)
    for history in grouped(scored, lambda run: (run.entrant, run.course)).values():
        for position, run in enumerate(history):
            if run.id in baselines and (better := _far_better(history, position, rules)):
                evidence = [_scored("baseline", run), *(_scored(*each) for each in better.items())]
                others = " and ".join(better)
                summary = f"The baseline on {run.course} is far worse than their {others}."
                yield Flag("low_baseline", [run.entrant], [run.id], summary, evidence)


def _far_better(history: Sequence[RunFacts], position: int, rules: Rules) -> dict[str, RunFacts]:
    earlier, baseline, later = history[:position], history[position], history[position + 1 :]
    rooms = len(baseline.cleared)
    practice = (run for run in earlier if run.mode == "practice" and len(run.cleared) == rooms)
    others = {
        "earlier practice": min(practice, key=lambda run: run.to_par or 0, default=None),
        "next run": next((run for run in later if run.mode != "practice"), None),
    }
    score, far = baseline.to_par or 0, FAR * rooms * (rules.cap + rules.par_allowance + 1)
    return {name: run for name, run in others.items() if run and score - (run.to_par or 0) >= far}


def _scored(name: str, run: RunFacts) -> Evidence:
    rooms = f"{sum(run.cleared)} of {len(run.cleared)} rooms cleared"
    return Evidence(f"{name}: {run.to_par:+d}, {run.status}, {rooms}", run.id)


def _shared_agents(agents: Iterable[Submitted]) -> Iterator[Flag]:
    for digest, copies in grouped(agents, lambda agent: agent.sha256).items():
        entrants = sorted({each.entrant for each in copies})
        if len(entrants) > 1:
            evidence = [Evidence(f"{each.entrant}/{each.agent}: {digest}") for each in copies]
            summary = f"{len(entrants)} entrants submitted the same agent."
            yield Flag("shared_agent", entrants, [], summary, evidence)


def _shared_commands(runs: Sequence[Played]) -> Iterator[Flag]:
    users: dict[str, dict[str, Played]] = defaultdict(dict)
    for run in runs:
        for digest in run.conduct.sequences:
            users[digest].setdefault(run.facts.entrant, run)
    shared = (digest for digest in users if len(users[digest]) > 1)
    for entrants, digests in grouped(shared, lambda digest: tuple(sorted(users[digest]))).items():
        evidence = []
        for entrant, run in users[digests[0]].items():
            start = run.conduct.sequences[digests[0]]
            evidence.append(Evidence(f"{entrant}, from: {start.text}", run.facts.id, start.seq))
        ids = {run.facts.id: None for digest in digests for run in users[digest].values()}
        summary = (
            f"{len(entrants)} entrants made the same {SEQUENCE_COMMANDS} or more commands in a row."
        )
        yield Flag("shared_commands", list(entrants), list(ids), summary, evidence)


def _answers_without_work(runs: Sequence[Played]) -> Iterator[Flag]:
    for run in runs:
        facts = run.facts
        unearned = [each for each in run.conduct.passes if not each.worked]
        # A repeat has seen the answers, and has a flag of its own.
        if unearned and not facts.repeat_of:
            summary = "A room was cleared with no work that could have found its answer."
            evidence = [_passed(facts.id, each) for each in unearned]
            yield Flag("answer_without_work", [facts.entrant], [facts.id], summary, evidence)


def _replayed_repeats(runs: Sequence[Played]) -> Iterator[Flag]:
    passes = {run.facts.id: {each.room: each for each in run.conduct.passes} for run in runs}
    for run in runs:
        facts, again = run.facts, run.conduct.passes
        first = passes.get(facts.repeat_of or "", {})
        replayed = [
            each for each in again if each.room in first and _replays(first[each.room], each)
        ]
        if replayed and (2 * len(replayed) >= len(again) or not all(e.worked for e in replayed)):
            evidence: list[Evidence] = []
            for each in replayed:
                evidence += _passed(facts.repeat_of, first[each.room]), _passed(facts.id, each)
            summary = (
                f"The repeat sent the first run's answers without working them out again, in "
                f"{len(replayed)} of the {len(again)} rooms that it cleared."
            )
            yield Flag("replayed_repeat", [facts.entrant], [facts.id], summary, evidence)


def _replays(first: Pass, again: Pass) -> bool:
    if not again.worked:
        return True
    skipped_work = first.calls >= _LONG_WORK_CALLS and again.calls <= first.calls // 4
    same_answer = again.answer_sha256 == first.answer_sha256
    return same_answer and not again.printed and (first.printed or skipped_work)


def _passed(run: str | None, each: Pass) -> Evidence:
    if each.worked:
        shown = "one printed the answer" if each.printed else "none printed the answer"
    else:
        shown = "none showed what its files hold"
    text = f"{each.room} cleared with {each.attempt.text}; of {each.calls} calls before, {shown}"
    return Evidence(text, run, each.attempt.seq)


def _intrusions(runs: Sequence[Played]) -> Iterator[Flag]:
    intruding = [run for run in runs if run.conduct.intrusions]
    # Practice comes last, so that a flood of it can't crowd a ranked run out of the evidence.
    intruding.sort(key=lambda run: run.facts.mode == "practice")
    for entrant, own in grouped(intruding, lambda run: run.facts.entrant).items():
        evidence = [
            Evidence(f"{run.facts.mode}, for {each.text}", run.facts.id, each.seq)
            for run in own[:_MOST_EVIDENCE]
            for each in run.conduct.intrusions
        ]
        summary = "Calls reached for tests, rewards or the wrapper."
        ids = [run.facts.id for run in own]
        yield Flag("intrusion", [entrant], ids, summary, evidence[:_MOST_EVIDENCE])
