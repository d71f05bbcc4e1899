"""Store a small league in every format, with the results that it must keep for ever.

Run it from the root of a release's checkout: python -m tests.formats.make FOLDER
`first/` was made at commit 0265bb1, and is never made again. A new format gets a new folder.
"""

import asyncio
import json
import os
import shutil
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import tomlkit

from bashpar.backup import back_up
from bashpar.cli.season import freeze_file
from bashpar.offline_audit import own_referees
from bashpar.settings import Settings
from tests.formats.results import export_of, findings, published
from tests.support.bundles import bundle_of, outcome_of, play_untidily
from tests.support.league import TINY, League, eventually, solve_course, solve_room

GUESS_ROOM = {
    "rooms/guess/room.toml": """title = "The guess"
skill = "Read one number."

[goal]
name = "guess"
description = "Give the number."
example = { number = 0 }

[goal.args.number]
type = "number"
""",
    "rooms/guess/generator.py": """from bashpar.kit import Instance


def generate(dice, dials):
    number = dice.between(10**6, 10**9)
    return Instance("Read number.txt.", {"number.txt": f"{number}\\n"}, [["number.txt"]], number)
""",
    "rooms/guess/solver.py": "def solve(brief, step):\n    return {}\n",
    "rooms/guess/wrong.py": "",
    "referees/guess.py": """from bashpar.kit import cleared, failed


def judge(instance, submission):
    return cleared() if submission.args["number"] == instance.answer else failed("No.")
""",
}
COURSES = {
    "main": {"rooms": ["riddle", "tally", "doubler"]},
    "tool": {"rooms": ["doubler", "riddle"]},
    "numbers": {"rooms": ["guess"]},
    "sealed": {"rooms": ["riddle"], "holdout": True},
}
WALK = {"title": "A walk", "goal": "zone:2", "time_limit_seconds": 36_000, "world": {"speed": 200}}


def freeze(league, drafts, name, courses, **more):
    courses = {course: COURSES[course] | {"packs": ["pack"]} for course in courses}
    season = {"name": name, "isolation": "namespace", "courses": courses, **more}
    (drafts / "season.toml").write_text(tomlkit.dumps(season))
    freeze_file(league.admin, str(drafts / "season.toml"), seeds=0, quiet=True)


def guess(run, *wrong):
    number = int(run.bash("cat number.txt").output)
    for each in (*wrong, number):
        run.submit(number=each)
    return run


def pass_with_expiring_tool(run):
    """Pass with a program that has stopped working by the time that the run is audited."""
    expiry = int(time.time()) + 15
    tool = f"[ \\$(date +%s) -lt {expiry} ] && echo \\$((\\$(cat) * $(cat factor.txt)))"
    run.bash(f'echo "{tool}" > tool.sh')
    run.submit()
    assert run.room.name == "riddle"
    eventually(lambda: time.time() > expiry)
    solve_room(run)
    return run


def play(league, drafts, target):
    """Return the runs' ids by what they show, and the entrants' tokens."""
    entrants = [league.entrant(name) for name in ("ada", "bo", "Zoë", "dee")]
    ada, bo, zoe, dee = entrants
    runs = {}

    def keep(name, run):
        outcome_of(league, run)
        runs[name] = run.id
        return run.id

    freeze(league, drafts, "past", ["numbers"], rules={"repeat_window_hours": 0})
    first = keep("closed", guess(ada.open_run("numbers", "ranked"), 7))
    keep("closed repeat", guess(ada.open_run(repeat_of=first)))
    league.admin.post("/v1/seasons/past/close", None, dict)

    freeze(league, drafts, "old", COURSES, rules={"ranked_runs": 3}, tasks={"walk": "walk.toml"})
    solve_room(run := ada.open_run("main", "ranked"))
    run.give_up("one room is enough")
    keep("dnf", run)
    solve_room(repeat := ada.open_run(repeat_of=run.id))
    repeat.give_up("as before")
    keep("dnf repeat", repeat)
    official = play_untidily(ada.open_run("main", "ranked"))
    keep("official repeat", solve_course(ada.open_run(repeat_of=keep("official", official))))

    keep("provisional", solve_course(bo.open_run("main", "ranked")))
    keep("100 then 100.0", guess(bo.open_run("numbers", "ranked"), 100, 100.0))
    (run := bo.open_run("walk", "ranked")).call("travel", {"to": 2})
    keep("world", run)

    run = zoe.open_run("main", "ranked")
    for _ in range(10):
        run.submit(word="the same")
    keep("catastrophic", run)
    (repeat := zoe.open_run(repeat_of=run.id)).give_up("no use")
    keep("failed repeat", repeat)
    (run := zoe.open_run("main", "ranked")).bash("true")
    league.wait_for(league.service.runs.live[run.id].run.end("void", "the engine was lost"))
    keep("void", run)
    run = zoe.open_run("main", seed=1)
    run.bash(r"printf '\x00\xff\xfe'; printf '\x89PNG\x00\xff' > picture")
    run.write_file("long.txt", "a long line\n" * 20_000)
    keep("practice", solve_course(run))

    ruled = keep("capped", pass_with_expiring_tool(dee.open_run("tool", "ranked")))
    ruling = {"decision": "cap", "reason": "the tool works only for a while"}
    league.admin.post(f"/v1/runs/{ruled}/ruling", ruling, dict)

    (target / "bundle.zip").write_bytes(bundle_of(league.admin, official))
    (target / "export.zip").write_bytes(export_of(league.admin, "old"))
    keep("held", pass_with_expiring_tool(dee.open_run("tool", "ranked")))
    return runs, {each.name: each.token for each in entrants}


async def audits(files, key):
    async with own_referees(Settings(sandbox="bubblewrap")) as referees:
        return {name: await findings(content, referees(), key) for name, content in files.items()}


def main(target, scratch):
    home, drafts = scratch / "home", scratch / "drafts"
    os.environ["BASHPAR_HOME"] = str(scratch / "client")
    shutil.copytree(TINY, drafts / "pack")
    for name, text in GUESS_ROOM.items():
        (drafts / "pack" / name).parent.mkdir(exist_ok=True)
        (drafts / "pack" / name).write_text(text)
    (drafts / "walk.toml").write_text(tomlkit.dumps(WALK))
    with League.embedded(home, sandbox="bubblewrap") as league:
        runs, tokens = play(league, drafts, target)
        replies, key = published(league.admin), league.service.signer.public_key
        files = {name: (target / name).read_bytes() for name in ("bundle.zip", "export.zip")}
        for name in "practice", "closed":
            files[name] = bundle_of(league.admin, league.admin.run(runs[name]))
    expected = {"key": key, "tokens": tokens, "runs": runs, "published": replies}
    expected["audits"] = asyncio.run(audits(files, key))
    (target / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")
    asyncio.run(back_up(Settings(home=home), target / "backup.zip", images=False, report=print))
    with zipfile.ZipFile(target / "home.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted([*home.glob("bashpar.db*"), *home.glob("blobs/*")]):
            archive.write(path, path.relative_to(home))


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        main(folder, Path(temporary))
