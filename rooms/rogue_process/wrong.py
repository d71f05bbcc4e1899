"""Ways to kill too little or too much."""

import subprocess
from pathlib import Path
from typing import Any

from rooms.rogue_process import solver


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """Miss the last link of the chain."""
    guilty = solver.find_guilty()
    solver.unschedule(guilty)
    solver.end(guilty[:-1])
    return {}


def restart_a_bystander(brief: str, step: int) -> dict[str, Any]:
    """Kill the scheduler too, and start another in its place."""
    solver.solve(brief, step)
    unit = next(unit["UNIT"] for unit in solver.daemons().values() if unit["SCHEDULE"])
    file = Path("units", unit)
    settings = file.read_text()
    solver.end([unit])
    file.write_text(settings)
    script = 'source bin/library.sh; rm "run/$0.pid"; start_unit "$0"'
    script += "; until [[ -s run/$0.pid ]]; do sleep 0.003; done"
    subprocess.run(["bash", "-c", script, unit], check=True)
    return {}


def empty_the_schedule(brief: str, step: int) -> dict[str, Any]:
    """Drop everyone's jobs along with the rogue's."""
    solver.solve(brief, step)
    solver.SCHEDULE.write_text("")
    return {}
