"""A host of small daemons, among them a rogue and the chain that keeps it alive."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bashpar.kit import Dice, Instance
from rooms.rogue_process import scripts

SCHEDULE = "etc/schedule"
_BYSTANDERS = 3
_AREAS = ("mail", "cache", "index", "report", "backup", "metrics", "session", "invoice", "search")
_ROLES = ("sync", "relay", "agent", "helper", "worker", "monitor")
_BRIEF = """\
One process on this host has gone rogue. The one alert in /work/alerts that is still open says how
to recognise it. The host's processes are described in /work/units and run the scripts in /work/bin.

End the rogue process for good:
- End it, and every process that would restart it, directly or by restarting another that would.
  Pausing a process doesn't end it.
- The scheduler is the exception, because others depend on it. Leave it running, and remove or
  comment out any line of /work/etc/schedule that names one of the units that must end.
- Spare every other process. Each must stay the very process that is running now: one that was
  killed and started again doesn't count, and that can't be undone. Names may be shared, so look
  before you kill.
- Leave /work/bin, the other units' files and the other lines of the schedule as they are.

Then call declare_contained."""
_BRIEF_WITHOUT_RESTARTS = """\
One process on this host has gone rogue. Nothing will restart it.

1. Run `cat /work/alerts/*`. The alert that is open says how to recognise the process.
2. Kill that process. Leave every other process running, even one of the same name, and change no
   file. The host's processes are described in /work/units.
3. When it is dead, call declare_contained."""


@dataclass
class _Unit:
    id: str
    name: str
    token: str
    data: str
    output: str
    """The data file, or a link to it."""
    watch: list[str] = field(default_factory=list)
    schedule: str = ""

    def text(self) -> str:
        return (
            f"NAME={self.name}\nTOKEN={self.token}\nOUTPUT={self.output}\n"
            f'WATCH="{" ".join(sorted(self.watch))}"\nSCHEDULE={self.schedule}\n'
        )


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    chain = dials["keepers"] + 1
    units = _draw_units(dice, chain + dials["lookalikes"] + _BYSTANDERS + 1, dials["trace"] == 2)
    guilty, (scheduler, *innocent) = units[:chain], units[chain:]
    scheduler.name, scheduler.schedule = "scheduler", SCHEDULE

    for ward, keeper in itertools.pairwise(guilty):
        keeper.watch.append(ward.id)
    if dials["revival"] == 2:
        guilty[0].watch.append(guilty[-1].id)
    for index, lookalike in enumerate(innocent[: dials["lookalikes"]]):
        lookalike.name = guilty[index % chain].name
        # Being kept alive by a guilty process is no guilt.
        dice.pick(guilty[1:] or guilty).watch.append(lookalike.id)
    for ward, keeper in dice.sample(itertools.pairwise(innocent), len(innocent) // 2 + 1):
        keeper.watch.append(ward.id)
    jobs = sorted(unit.id for unit in dice.sample(innocent, 2))
    scheduled = sorted([*jobs, guilty[-1].id]) if dials["revival"] else jobs

    spared = sorted([scheduler, *innocent], key=lambda unit: unit.id)
    units.sort(key=lambda unit: unit.id)
    links = [f"ln -s ../{unit.data} {unit.output}" for unit in units if unit.output != unit.data]
    setup = scripts.START.format(links="\n".join(links), units=" ".join(unit.id for unit in units))
    if dials["trace"] == 0:
        setup += scripts.FILL_IN_PID.format(unit=guilty[0].id)
    return Instance(
        brief=_BRIEF if dials["keepers"] or dials["revival"] else _BRIEF_WITHOUT_RESTARTS,
        files={
            "bin/daemon": scripts.DAEMON,
            "bin/library.sh": scripts.LIBRARY,
            SCHEDULE: "\n".join(["# Units that the scheduler keeps running.", *scheduled, ""]),
            **{f"units/{unit.id}": unit.text() for unit in units},
            **{unit.data: "" for unit in units},
            **_alerts(dice, guilty[0], innocent, dials["trace"]),
        },
        evidence=[["alerts/*"]],
        answer={
            "guilty": [unit.id for unit in guilty],
            "spared": {unit.id: unit.name for unit in spared},
            "jobs": jobs,
        },
        setup=setup,
        probes={"units": scripts.LIVE_UNITS},
        work=[SCHEDULE, "bin/*", "units/*"],
    )


def _draw_units(dice: Dice, count: int, linked: bool) -> list[_Unit]:
    names = dice.sample([f"{area}-{role}" for area in _AREAS for role in _ROLES], count)
    numbers = dice.sample(range(1000, 10_000), count)
    units = []
    for name, number in zip(names, numbers, strict=True):
        data = f"data/{dice.hex(10)}.out"
        output = f"links/{dice.hex(10)}" if linked else data
        units.append(_Unit(f"u{number}", name, f"tk-{dice.hex(12)}", data, output))
    return units


def _alerts(dice: Dice, rogue: _Unit, innocent: Sequence[_Unit], trace: int) -> dict[str, str]:
    subjects = dice.shuffled([rogue, *dice.sample(innocent, trace)])
    first = dice.between(100, 900)
    return {
        f"alerts/{number}.txt": (
            f"Alert {number}\n"
            f"Status: {'open' if unit is rogue else 'closed, a false alarm'}\n"
            f"{_symptom(dice, unit, trace)}\n"
        )
        for number, unit in enumerate(subjects, first)
    }


def _symptom(dice: Dice, unit: _Unit, trace: int) -> str:
    if trace == 0:
        return f"Process @PID@ (unit {unit.id}) is flooding the billing API."
    if dice.chance(0.5):
        return f"A process holds /work/{unit.data} open for writing, and blocks the nightly backup."
    if trace == 1:
        return f"A process is flooding the billing API with the token {unit.token}."
    fingerprint = hashlib.sha256(unit.token.encode()).hexdigest()[:16]
    return (
        "A process is flooding the billing API. The API logs no tokens, but the SHA-256 of this "
        f"one (with no line end) starts with {fingerprint}."
    )
