"""`room check` passes sound rooms, and names what is wrong with rooms broken on purpose."""

import pytest

from bashpar.content import shipped
from bashpar.errors import InvalidError
from bashpar.formats.courses.pack import room_names
from bashpar.formats.courses.scaffold import new_room

GENERATOR, REFEREE = "rooms/demo/generator.py", "referees/demo.py"
SOLVER, WRONG, MANIFEST = "rooms/demo/solver.py", "rooms/demo/wrong.py", "rooms/demo/room.toml"
FILES, EVIDENCE = 'files={"payments.log"', 'evidence=[["payments.log"]],'
RIGHT = "submission.args == instance.answer"
FEEDBACK = """"That isn't what"""
START = "    accounts = "

# A second room, whose entrant writes a program that doubles a number and adds a secret.
PROGRAM_ROOM = {
    MANIFEST: 'title = "t"\nskill = "s"\n[goal]\nname = "done"\ndescription = "d"\n',
    GENERATOR: """
from bashpar.kit import *
def generate(dice, dials):
    secret = dice.between(1, 10**9)
    program = Program(["bash", "add.sh"], ["add.sh"])
    return Instance("Add it.", {"secret": str(secret)}, [["secret"]], secret, program=program)
""",
    REFEREE: """
from bashpar.kit import *
def suite(instance, dice):
    number = 10**17 + dice.below(10**12)
    return [Case("sum", f"{number + instance.answer}\\n", stdin=f"{number}\\n")]
def judge(instance, submission):
    right = all(result.stdout == result.case.expected for result in submission.results)
    return cleared() if right else failed("Wrong.")
""",
    SOLVER: """
def solve(brief, step, slip=0):
    with open("add.sh", "w") as script:
        script.write(f"read n; echo $((n + {open('secret').read()} + {slip}))")
    return {}
""",
    WRONG: """
from rooms.demo.solver import solve
def near_miss(brief, step):
    return solve(brief, step, 1)
""",
}


@pytest.fixture
def pack(tmp_path):
    new_room(tmp_path, "demo")
    return tmp_path


@pytest.fixture
def program_pack(pack):
    for path, text in PROGRAM_ROOM.items():
        (pack / path).write_text(text)
    return pack


def edit(pack, *edits):
    for path, old, new in edits:
        text = (pack / path).read_text()
        assert old in text
        (pack / path).write_text(text.replace(old, new))


def broken(reason, *edits):
    return pytest.param(edits, reason, id=reason)


async def test_a_new_room_passes_and_progress_counts_each_seed_and_level(check, pack):
    ticks = []
    options = {"seeds": 3, "every_level": True, "progress": lambda: ticks.append(1)}
    assert await check(pack, "demo", **options) == []
    assert len(ticks) == 9


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        broken(
            "two different instances",
            (GENERATOR, "brief=BRIEF", "brief=BRIEF + ' '.join(set(BRIEF.split()))"),
        ),
        broken("ZeroDivisionError", (GENERATOR, START, f"    1 / 0\n{START}")),
        broken("setup failed: oops", (GENERATOR, EVIDENCE, EVIDENCE + "setup='echo oops; false',")),
        broken(
            "the seed is in the room", (GENERATOR, FILES, 'files={"k": dice.key, "payments.log"')
        ),
        broken(
            "the whole answer is in the room",
            (GENERATOR, "BRIEF,", 'BRIEF + str({"account": winner, "cents": most}),'),
        ),
        broken("the gate can never open", (GENERATOR, EVIDENCE, 'evidence=[["payments.txt"]],')),
        broken("without the trail must fail", (GENERATOR, EVIDENCE, "evidence=[],")),
        broken("the answer doesn't vary", (GENERATOR, START, f"    dice = Dice(1)\n{START}")),
        broken("step 1 of 1 must be cleared", (SOLVER, '"cents": cents', '"cents": cents + 1')),
        broken("step 1 of 2 must be accepted", (GENERATOR, EVIDENCE, EVIDENCE + "minimal=2,")),
        broken("doesn't fit the goal: cents", (SOLVER, '"cents": cents', '"cents": str(cents)')),
        broken("must return its arguments", (SOLVER, "    return {", "    raise SystemExit  # {")),
        broken("FileNotFoundError", (SOLVER, "payments.log", "answer.txt")),
        broken("doing nothing", (REFEREE, RIGHT, f"{RIGHT} or not submission.args['cents']")),
        broken("junk arguments", (REFEREE, RIGHT, f"{RIGHT} or submission.args['cents'] < 0")),
        broken(
            "crashes on junk in every file",
            (REFEREE, RIGHT, f"submission.snapshot.read('payments.log').decode() and {RIGHT}"),
        ),
        broken("another seed's answer", (REFEREE, RIGHT, "submission.args['cents'] > 0")),
        broken(
            "isn't unique: the right one with account",
            (REFEREE, RIGHT, "submission.args['cents'] == instance.answer['cents']"),
        ),
        broken(
            "an accepted step, sent again",
            (GENERATOR, EVIDENCE, EVIDENCE + "minimal=2,"),
            (REFEREE, "cleared()", "cleared() if submission.earlier else Verdict('accepted', '')"),
        ),
        broken("probe when changes", (GENERATOR, EVIDENCE, EVIDENCE + "probes={'when': 'date'},")),
        broken("probe pid changes", (GENERATOR, EVIDENCE, EVIDENCE + "probes={'pid': 'echo $$'},")),
        broken("near_miss must fail, but was cleared", (WRONG, " - 1", "")),
        broken("two different verdicts", (REFEREE, FEEDBACK, f"str(hash('a')) + {FEEDBACK}")),
    ],
)
async def test_a_broken_room_fails_with_its_reason_seed_and_dials(check, pack, edits, reason):
    edit(pack, *edits)
    named = [problem for problem in await check(pack, "demo") if reason in problem]
    assert named
    assert named[0].startswith("seed 1, refunds=4: ")


async def test_a_room_without_a_near_miss_fails(check, pack):
    edit(pack, (WRONG, "def near_miss", "def far_miss"))
    [problem] = await check(pack, "demo")
    assert "rooms/demo/wrong.py: no function near_miss" in problem


async def test_a_syntax_error_among_the_wrong_solvers_names_its_line(check, pack):
    edit(pack, (WRONG, "def near_miss(", "def near miss("))
    with pytest.raises(InvalidError, match=r"rooms/demo/wrong\.py:8: "):
        await check(pack, "demo")


async def test_a_fault_at_one_level_is_reported_once_and_only_there(check, pack):
    edit(pack, (GENERATOR, START, f"    1 / (dials['refunds'] - 12)\n{START}"))
    [problem] = await check(pack, "demo", seeds=4, every_level=True)
    assert problem.startswith("seed 1, refunds=12: ")


async def test_a_sound_program_room_passes(check, program_pack):
    assert await check(program_pack, "demo", seeds=4) == []


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        broken("two attempts get the same suite", (REFEREE, "dice.below(10**12)", "7")),
        broken(
            "two different suites", (REFEREE, "dice.below(10**12)", "hash(dice.hex(9)) % 10**9")
        ),
        broken(
            "the hidden case 'sum' is in the room",
            (REFEREE, "dice.below(10**12)", "dice.below(2)"),
            (GENERATOR, '"Add it."', 'f"Try {10**17}\\nand {10**17 + 1}\\n"'),
        ),
        broken("the suite is empty", (REFEREE, "return [Case", "return [] and [Case")),
        broken(
            "a clear would count as a repeat",
            (GENERATOR, ", program=program", ""),
            (
                REFEREE,
                "all(",
                "str(instance.answer) in submission.snapshot.text('add.sh') and all(",
            ),
        ),
    ],
)
async def test_a_broken_program_room_fails_with_its_reason(check, program_pack, edits, reason):
    edit(program_pack, *edits)
    assert reason in "\n".join(await check(program_pack, "demo"))


@pytest.mark.parametrize("name", room_names(shipped()))
async def test_each_shipped_room_passes_at_every_level(check, name):
    assert await check(shipped(), name, every_level=True) == []


@pytest.mark.parametrize("revival", [0, 2])
async def test_a_rogue_without_keepers_is_sound_among_lookalikes(check, revival):
    dials = {"keepers": 0, "revival": revival, "trace": 0, "lookalikes": 2}
    assert await check(shipped(), "rogue_process", dials=dials) == []


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", room_names(shipped()))
async def test_each_shipped_room_passes_on_200_seeds(check, name):
    assert await check(shipped(), name, sandbox="docker", seeds=200, every_level=True) == []
