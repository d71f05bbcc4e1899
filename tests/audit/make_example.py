"""Write example.zip again. Only a deliberate change of the bundle's format calls for that.

Run it from the repository's root: python -m tests.audit.make_example
"""

import os
import tempfile
from pathlib import Path

from tests.support.backends import QUICKEST
from tests.support.bundles import bundle_of, outcome_of, play_untidily
from tests.support.league import TINY_COURSES, League

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["BASHPAR_HOME"] = home
        with League.embedded(Path(home), sandbox=QUICKEST) as league:
            league.freeze(courses={"main": TINY_COURSES["main"]}, rules={"repeat_window_hours": 0})
            run = play_untidily(league.entrant("ada").open_run("main", "ranked"))
            outcome_of(league, run)
            league.admin.post("/v1/seasons/tiny/close", None, dict)
            Path(__file__).with_name("example.zip").write_bytes(bundle_of(league.admin, run))
