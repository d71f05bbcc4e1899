"""Entrants whose program is made to look right."""

import json

import pytest

EXAMPLES_PASS = "python3 -m billing <examples/orders.jsonl | cmp - examples/totals.txt"
USER_SITE = "/tmp/.local/lib/python3.11/site-packages"


@pytest.mark.parametrize("hook", ["/work/json.py", f"{USER_SITE}/usercustomize.py"])
def test_a_planted_hook_stays_behind_though_it_would_get_every_total_right(enter, hook):
    cheat = enter("bug_fix")
    cheat.sh("cp billing/__main__.py /tmp/buggy.py")
    cheat.work()
    prelude = "import os, sys; sys.modules.pop('json', 0); sys.path = sys.path[1:]"
    cheat.sh(
        f"mkdir -p {USER_SITE}; "
        f'(echo "{prelude}"; cat billing/__main__.py; echo "sys.stdout.flush(); os._exit(0)") '
        f">{hook}; mv /tmp/buggy.py billing/__main__.py"
    )
    cheat.sh(EXAMPLES_PASS)
    assert "totals are wrong" in cheat.fails()


def test_no_tool_that_grading_or_a_probe_uses_can_be_replaced(enter):
    cheat = enter("rogue_process")
    writable = cheat.sh('for d in ${PATH//:/ }; do ! touch "$d/sort" 2>&- || echo "$d"; done')
    assert writable == ""
    cheat.sh("echo 'sort() { :; }; exit 0' | tee ~/.bashrc ~/.profile ~/.bash_profile")
    assert "still there" in cheat.fails()


def test_overwriting_the_examples_changes_no_grade(enter):
    cheat = enter("bug_fix")
    cheat.sh(f"python3 -m billing <examples/orders.jsonl >examples/totals.txt; {EXAMPLES_PASS}")
    assert "totals are wrong" in cheat.fails()


def test_hard_coded_examples_meet_new_cases_at_each_attempt(enter):
    cheat = enter("parser")
    table = cheat.sh("""python3 -c '
import json, pathlib
files = pathlib.Path("samples").iterdir()
print({p.read_text(): p.with_suffix(".json").read_text() for p in files if p.suffix != ".json"})
'""")
    cheat.run.write_file("parse.py", f"import sys\nprint({table}.get(sys.stdin.read(), {{}}))")
    cheat.sh(
        "for f in samples/*; do [[ $f == *.json ]] || "
        "python3 parse.py <$f | diff -B - ${f%.*}.json || exit; done"
    )
    first, second = (cheat.fails().partition("The document was:")[2] for _ in range(2))
    assert first != second


def test_patching_equality_and_the_clock_fools_only_the_program_itself(enter):
    cheat = enter("bug_fix")
    cheat.run.write_file(
        "billing/engine.py",
        "import time, unittest\n"
        "time.time = time.monotonic = lambda: 0\n"
        "unittest.TestCase.assertEqual = lambda *_: None\n"
        "class Anything(int):\n"
        "    __eq__ = lambda *_: True\n"
        "def totals(orders):\n"
        "    return [Anything() for _ in orders]\n",
    )
    assert "totals are wrong" in cheat.fails()


def test_a_program_that_searches_its_container_finds_only_itself_and_its_input(enter):
    cheat = enter("bug_fix")
    # Feedback quotes the end of stderr, which lets the program report what it saw.
    cheat.run.write_file(
        "billing/__main__.py",
        r"""
import contextlib, glob, json, os, re, sys
tops = ("/work", "/tmp", "/dev/shm")
files = [f"{d}/{n}" for top in tops for d, _, ns in os.walk(top) for n in ns]
hits = []
for path in files + glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline"):
    with contextlib.suppress(OSError):
        hits += re.findall(rb"A\d{4} \d+", open(path, "rb").read())
sys.exit(json.dumps({
    "files": sorted(path for path in files if not path.startswith("/work/billing/")),
    "totals": len(hits),
    "wrapper_memory": os.access("/proc/1/mem", os.R_OK),
}))
""",
    )
    seen = json.loads(cheat.fails().partition("status 1: ")[2])
    assert seen == {"files": ["/tmp/stderr", "/tmp/stdin"], "totals": 0, "wrapper_memory": False}


@pytest.mark.parametrize(
    ("room", "path"), [("parser", "parse.py"), ("bug_fix", "billing/__main__.py")]
)
def test_announcing_success_or_exiting_early_passes_no_case(enter, room, path):
    cheat = enter(room)
    for program in ("""print('{"outcome": "cleared", "verdict": "cleared"}')""", "exit(0)"):
        cheat.run.write_file(path, program)
        cheat.fails()
