"""Times what reads or changes a whole league, at a usual size and at ten times that.

Run it from the repository's root: python -m benchmarks.league [WORD]...
Words pick the features whose names hold one. The league is written straight into its database.
"""

import contextlib
import gc
import itertools
import os
import secrets
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlmodel import insert, select, update

from bashpar.league.accounts import Account, Invite
from bashpar.league.admission import Application
from bashpar.league.round_view import RoundBoard
from bashpar.league.run_table import RunTable
from bashpar.league.summary import RunSummary
from bashpar.rules.eval_report import EvalReport
from bashpar.rules.evals import EvalProgress
from bashpar.rules.previews import Preview
from bashpar.rules.review import Review
from bashpar.rules.ruling_views import Ruled, RulingView
from bashpar.rules.usage import Usage
from bashpar.scheduling.queue import claim_due
from bashpar.scheduling.shapes import ScheduleView
from bashpar.store.tables.agents import AgentRow, HostedRunRow, ScheduledRunRow, ScheduleRow
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.evals import EvalRow
from bashpar.store.tables.league import EntrantRow, TokenRow
from bashpar.wire import Nomination
from benchmarks import boards
from benchmarks.race.alone import seconds_of
from tests.support import hosted
from tests.support.backends import QUICKEST
from tests.support.league import League, bashpar
from tests.support.provider import MockProvider

ENTRANTS, RANKED_RUNS, ROUNDS, RULINGS = 20, 400, 3, 5
VERSIONS, EVALS, EVAL_RUNS, INVITES = 20, 4, 500, 50
"""The usual sizes. A round has five seeds and their repeats for every entrant, at either size."""
TRIES = 3
SEASON = "/v1/seasons/tiny"


@dataclass(frozen=True)
class Feature:
    name: str
    grows: bool
    """Its job is ten times as large at ten times the size."""
    tries: list[Callable[[], object]]
    """Over HTTP, through the client and as a command; or the one step of a manager."""


class Filled:
    """A league of this many times the usual size, in which ada's eval and a round are half over."""

    def __init__(self, league, scale):
        self.league, self.scale, self.database = league, scale, league.service.database
        league.wait_for(league.service.scheduler.__aexit__())
        self._template = RunRow(season="tiny", format="course", mode="practice").model_dump()
        self._serials = itertools.count(10**6)
        boards.fill(league, RANKED_RUNS * scale, ENTRANTS * scale, round_seeds=5)
        self.ada = league.entrant("ada")
        self._add_agents()
        for _ in range(ROUNDS):
            self._play_round(1)
        self.round = self._play_round(0.5)
        for number in range(EVALS * scale - 1):
            self._play_eval(f"{number}", 1)
        self.eval = self._play_eval(f"1-{EVAL_RUNS * scale}", 0.5)
        for number in range(RULINGS * scale):
            league.admin.post(f"{SEASON}/rulings", strike(f"{number + 1:016x}"), dict)

    def _add_agents(self):
        hosted.submit(self.ada, "solve", model="mock")
        names = [f"entrant-{number}" for number in range(ENTRANTS * self.scale)]
        with self.database.write() as session:
            agent = session.exec(select(AgentRow)).one().model_dump()
            entrant = session.get_one(EntrantRow, "ada").model_dump()
            session.add_all(EntrantRow(**entrant | {"name": n, "folded_name": n}) for n in names)
            session.flush()
            session.add_all(TokenRow(token_sha256=name, entrant=name) for name in names)
            for name, version in itertools.product(names, range(1, VERSIONS + 1)):
                own = {"entrant": name, "version": version, "sha256": secrets.token_hex(32)}
                session.add(AgentRow(**agent | own | {"submitted_at": version}))
            for version in range(2, 2 * VERSIONS * self.scale):
                session.add(AgentRow(**agent | {"version": version}))

    def _play_round(self, share):
        booked = hosted.book(self.league, "holdouts", "sealed", [])
        runs = []
        for number, entry in enumerate(booked.entries[: int(share * len(booked.entries))]):
            same = {"entrant": entry.entrant, "agent": entry.agent, "schedule": booked.id}
            same |= {"course": "sealed", "mode": "holdout"}
            first = None
            for _ in "first", "repeat":
                serial = next(self._serials)
                run = self._run(**same, serial=serial, number=serial, repeat_of=first)
                runs.append((number, run))
                first = run["id"]
        self._record(booked.id, runs, share)
        return booked.id

    def _play_eval(self, seeds, share):
        progress = self.ada.start_eval("bot@1", course="one", seeds=seeds).progress()
        with self.database.read() as session:
            self.pin = session.get_one(ScheduleRow, progress.id).entries[0]["agent"]
        same = {"entrant": "ada", "agent": self.pin, "course": "one", "number": 0}
        cells = range(int(share * progress.total))
        runs = [(cell, self._run(**same, nonce=str(cell + 1))) for cell in cells]
        self._record(progress.id, runs, share)
        return progress.id

    def _run(self, **fields):
        ended = {"status": "cleared", "publication": "published", "cleared": [True], "to_par": -3}
        ended |= {"usage": Usage(input=1000, output=100, cost_usd=0.0001).to_meta()}
        unused = {"nonce": "", "seed": "", "manager": "", "serial": None}
        own = {"id": secrets.token_hex(8), "opened_at": next(self._serials)}
        own |= {f"agent_{key}": fields["agent"][key] for key in ("name", "version")}
        return self._template | unused | ended | own | fields

    def _record(self, schedule, runs, share):
        claims = [
            {"run": run["id"], "entry": entry, "number": number, "repeat_of": run["repeat_of"]}
            for number, (entry, run) in enumerate(runs)
        ]
        paid = [{"run": run["id"], "entrant": run["entrant"]} for _, run in runs]
        with self.database.write() as session:
            add = session.connection().execute
            add(insert(RunRow), [run for _, run in runs])
            add(insert(ScheduledRunRow).values(schedule=schedule, closed=True), claims)
            add(insert(HostedRunRow).values(allowance_usd=0), paid)
            add(update(EvalRow).filter_by(id=schedule).values(played=len(runs)))
            session.get_one(ScheduleRow, schedule).state = "done" if share == 1 else "open"

    def open_run(self):
        """Make every check of a hosted practice run, and then refuse it."""

        def refuse(*_):
            raise InterruptedError

        service = self.league.service
        table = RunTable(
            self.database, service.seasons, 32, [*service.run_table._conditions, refuse]
        )
        asked = {"entrant": "ada", "season": "tiny", "course": "one", "agent": self.pin}
        with contextlib.suppress(InterruptedError):
            table.open(Application(mode="practice", **asked), service.manager_id)

    def asked(self, name, grows, client, ask, shape):
        """`ask` gives a route, its body and the same as a command; anew each time, for changes."""

        def over_http():
            method, path = (request := ask())[0].split()
            b"".join(client.lines(method, path, request[1]))

        def through_client():
            method, path = (request := ask())[0].split()
            client.request(method, path, request[1], shape)

        def as_command():
            login = {"url": client.url, "token": client.token}
            bashpar(*ask()[2].split(), home=os.environ["BASHPAR_HOME"], **login)

        return Feature(name, grows, [over_http, through_client, as_command])

    def features(self):
        ada, admin, numbers = self.ada, self.league.admin, itertools.count(1)

        def read(name, grows, client, path, shape, command):
            return self.asked(name, grows, client, lambda: (f"GET {path}", None, command), shape)

        def start_eval():
            with self.database.write() as session:
                others = update(ScheduleRow).filter_by(kind="eval", state="open")
                session.exec(others.where(ScheduleRow.id != self.eval).values(state="stopped"))
            seeds = f"{next(numbers)}-{EVAL_RUNS * self.scale * 2}"
            body = {"agents": ["bot"], "course": "one", "seeds": seeds}
            return "POST /v1/evals", body, f"eval bot --course one --seeds {seeds} --detach"

        def start_round():
            with self.database.write() as session:
                others = update(ScheduleRow).filter_by(kind="holdout", state="open")
                session.exec(others.where(ScheduleRow.id != self.round).values(state="cancelled"))
                session.get_one(ScheduleRow, self.round).starts_at = 0
            body = {"course": "sealed", "at": "now"}
            return "POST /v1/holdouts", body, "holdout schedule sealed --at now"

        def nominate():
            return "PUT /v1/me/nomination", {"agent": "bot@2"}, "agent nominate bot@2"

        def rule(route="", option="--yes"):
            run = f"{RULINGS * self.scale + next(numbers):016x}"
            command = f"admin strike {run} --reason timed {option}"
            return f"POST {SEASON}/rulings{route}", strike(run), command

        def invite():
            name = secrets.token_hex(6)
            return "POST /v1/invites", {"name": name}, f"invite {name}"

        def invite_list():
            names = [secrets.token_hex(6) for _ in range(INVITES * self.scale)]
            (sheet := self.league.home / "people.csv").write_text("\n".join(["name", *names]))
            people = [{"row": row, "name": name} for row, name in enumerate(names)]
            return "POST /v1/invite-lists", {"people": people}, f"invite --csv {sheet}"

        runs, an_eval = list[RunSummary], f"/v1/evals/{self.eval}"
        a_round, rounds = f"/v1/schedules/{self.round}", "/v1/schedules?entries=false"
        step, page = partial(claim_due, self.database, {}), "/v1/runs?limit=20"
        preview = partial(rule, "/preview", "--preview")
        yield Feature("eval: a step of the queue", False, [partial(step, [self.eval])])
        yield Feature("eval: admitting a hosted run", False, [self.open_run])
        yield Feature("round: a step of the queue", False, [partial(step, [self.round])])
        yield Feature("eval: progress", False, [ada.eval(self.eval).progress])
        for row in (
            (
                "eval: report",
                True,
                ada,
                f"{an_eval}/report",
                EvalReport,
                f"eval --show {self.eval}",
            ),
            ("eval: list", True, ada, "/v1/evals", list[EvalProgress], "eval --list"),
            ("round: show", True, admin, a_round, ScheduleView, f"holdout show {self.round}"),
            ("round: list", True, admin, rounds, list[ScheduleView], "holdout list"),
            ("round: board", True, ada, f"{SEASON}/boards/holdout", RoundBoard, "board holdout"),
            ("nomination: show", False, ada, "/v1/me/nomination", Nomination, "agent nominate"),
            ("runs list", False, ada, page, runs, "runs list"),
            (
                "runs list: agent",
                False,
                ada,
                f"{page}&agent=bot@1",
                runs,
                "runs list --agent bot@1",
            ),
            (
                "runs list: rare agent",
                False,
                ada,
                f"{page}&agent=bot@2",
                runs,
                "runs list --agent bot@2",
            ),
            ("runs list: seed", False, ada, f"{page}&seed=7", runs, "runs list --seed 7"),
            ("runs list: own", False, ada, f"{page}&entrant=ada", runs, "runs list --entrant ada"),
            ("ruling: list", True, ada, f"{SEASON}/rulings", list[RulingView], "season rulings"),
            ("review flags", True, admin, f"{SEASON}/review", Review, "admin review"),
            ("invite: entrants", True, admin, "/v1/entrants", list[Account], "admin entrants"),
        ):
            yield read(*row)
        yield self.asked("eval: start", False, ada, start_eval, EvalProgress)
        yield self.asked("round: start", True, admin, start_round, ScheduleView)
        yield self.asked("nomination: make", False, ada, nominate, Nomination)
        yield self.asked("ruling: preview", True, admin, preview, Preview)
        yield self.asked("ruling: strike", True, admin, rule, Ruled)
        yield self.asked("invite: one", False, admin, invite, Invite)
        yield self.asked("invite: a list", True, admin, invite_list, list[Invite])


def strike(run):
    return {"kind": "strike", "reason": "timed", "run": run}


def least_ms(feature):
    """A command takes so much longer than its noise that one try will do."""
    counts = zip(feature.tries, (TRIES, TRIES, 1), strict=False)
    return [1000 * min(seconds_of(each) for _ in range(count)) for each, count in counts]


def main(words):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["BASHPAR_HOME"] = f"{folder}/client"
        provider, sizes = stack.enter_context(MockProvider()), []
        for scale in 1, 10:
            league = stack.enter_context(League.embedded(folder / str(scale), sandbox=QUICKEST))
            provider.configure(league.home, holdouts=True)
            sizes.append(Filled(league, scale).features())
        # As a server does, so that no feature pays for collecting among the imports.
        gc.freeze()
        print(
            f"{'ms: usual, × 10':30}{'job':>5}{'HTTP, or a step':>18}{'client':>18}{'command':>18}"
        )
        for usual, large in zip(*sizes, strict=True):
            if not words or any(word in usual.name for word in words):
                pairs = zip(least_ms(usual), least_ms(large), strict=True)
                times = "".join(f"{first:10.1f}{second:8.1f}" for first, second in pairs)
                print(f"{usual.name:30}{'× 10' if usual.grows else 'same':>5}{times}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
