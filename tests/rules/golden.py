"""Golden vectors: seeded cases of the rules that decide results, and what a scorer made of them.

A new scorer's file is written once: python -m tests.rules.golden VERSION
`scorers/1.jsonl.gz` was written with the rules of commit 0265bb1.
"""

import gzip
import json
import random
import sys
from pathlib import Path

import msgspec

from bashpar.rules import Attempt, Rules, score_room
from bashpar.rules.attempts import Classifier
from bashpar.rules.boards import rank
from bashpar.rules.facts import RunFacts
from bashpar.rules.ledger import GENESIS, Header
from bashpar.rules.play import Play
from bashpar.rules.samples import Sample
from bashpar.rules.standings import standing
from bashpar.rules.world_result import WorldRules, world_result

FOLDER = Path(__file__).with_name("scorers")

TEXT = "abcdefghijklmnopqrst"
VALUES = [
    [TEXT, TEXT[:17] + "XYZ", TEXT[:16] + "WXYZ", TEXT.upper(), f" {TEXT}\n", TEXT + "u"],
    ["a\nb", "a\r\nb", "a\rb", "a \t\nb", "a\n b", "", " "],
    ["caf\u00e9", "cafe\u0301", "q\u0307\u0323", "q\u0323\u0307", "\ufb01", "fi"],
    [100, 100.0, "100", 100.5, 1000, 1000.0, 0, 0.0, -0.0, 1, 1.0, True, None],
    [10**16, 1e16, 10**16 + 1, 10**22, 1e22, 10**23, 1e23],
    [[1, 2], [1.0, 2], [2, 1], [[1], 2], {"x": 1, "y": 2}, {"y": 2.0, "x": 1}, {"z": 1, "y": 2}],
]
SETTINGS = {
    "enforcement": ["at-scoring"],
    "tweak_similarity": [0.5, 1],
    "max_failures": [1, 3],
    "cap": [3, 20],
    "repeat_penalty": [0, 1],
    "par_allowance": [0, 3],
}
GOALS = (
    "zone:3 checkpoints quest:7 achievement:7 level:4 quests:3 achpoints:30 item:7 quality:3 "
    "skill:7:3 money:300 score:3000 score:999999999"
)
CHECKPOINTS = [{"name": "a", "zone": 2}, {"name": "b", "map": 0, "x": 9, "y": 0, "radius": 3}]


def score_course(case):
    rules = Rules(**case["rules"])
    play, scores = Play(rules, ["a", "b", "c"]), []

    def apply(kind, **meta):
        play.apply(Header("run", 0, GENESIS, 0, play.clock_ms + 7, kind, meta, ""))

    for room in case["rooms"]:
        attempts, classifier = [Attempt(*each) for each in room["attempts"]], Classifier(rules)
        scores.append(score_room(attempts, room["minimal"], rules))
        if play.due_end or (play.rooms and play.rooms[-1].cleared_ms is None):
            continue
        apply("room", minimal=room["minimal"])
        for attempt in attempts[: scores[-1].attempts]:
            judged = {"class": classifier.add(attempt.args), "outcome": attempt.outcome}
            apply("call")
            apply("verdict", call=0, near_previous=classifier.near_previous[-1], **judged)
    apply("end", status=play.due_end or "gave_up")
    return {"rooms": scores, "card": play.card(), "capped": play.card([0]).to_par}


def judge_task(case):
    samples = msgspec.convert(case["samples"], list[Sample])
    return world_result(msgspec.convert(case["rules"], WorldRules), samples)


def rank_boards(case):
    found = [standing(runs) for runs in msgspec.convert(case["runs"], list[list[RunFacts]])]
    standings = [each for each in found if each]
    return {
        board: [
            [row.rank, row.entrant, row.mark, row.value, row.provisional_value, row.runs]
            + [each and each.run for each in (row.result, row.baseline)]
            for row in rank(board, standings)
        ]
        for board in ("growth", "absolute", "tokens")
    }


KINDS = {"course": score_course, "task": judge_task, "boards": rank_boards}


def result_of(case):
    return json.loads(msgspec.json.encode(KINDS[case["kind"]](case)))


def draw_course(dice, version):
    rules = {name: dice.choice(SETTINGS[name]) for name in SETTINGS if dice.random() < 0.15}
    rooms = []
    for _ in range(3):
        values, minimal = dice.choice(VALUES), dice.choice([1, 1, 2])
        outcomes = ["failed"] * dice.choice([0, 1, 1, 1, 2, 3, 5, 9, 10, 12])
        outcomes += ["accepted"] * (minimal - 1)
        dice.shuffle(outcomes)
        outcomes += ["cleared"] * (dice.random() < 0.9)
        attempts = [[{"answer": dice.choice(values)}, outcome] for outcome in outcomes]
        rooms.append({"minimal": minimal, "attempts": attempts})
    pinned = {"scorer": version} if version > 1 else {}
    return {"kind": "course", "rules": rules | pinned, "rooms": rooms}


def draw_task(dice):
    goal, xp = dice.choice(GOALS.split()), 0
    rules = {"goal": goal, "time_limit_seconds": dice.choice([600, 1500, 3600])}
    rules |= {"hardcore": dice.random() < 0.25, "sample_seconds": 150}
    rules["checkpoints"] = CHECKPOINTS if goal == "checkpoints" else []
    samples = [{"play_seconds": 0, "achievement_points": 0}]
    for step in range(1, dice.randint(2, 14)):
        xp += dice.choice([0, 40, 300])
        grown, held = xp // 300, [7] * (xp > 700)
        sample = {"play_seconds": 150 * step, "total_xp": xp, "level": 1 + grown, "money": xp // 2}
        sample |= {"zone": dice.randint(1, 3), "x": dice.randint(0, 14), "saved_at": xp}
        sample |= {"quest_count": grown, "achievement_points": 10 * grown, "skills": [[7, grown]]}
        sample |= {"quests": held, "achievements": held, "items": held, "qualities": [grown]}
        samples.append(sample | {"dead": dice.random() < 0.07, "deaths": int(xp > 900)})
    return {"kind": "task", "rules": rules, "samples": samples}


def draw_boards(dice):
    def draw_runs(entrant):
        runs = []
        for number in range(1, dice.randint(2, 7)):
            rooms, repeat = dice.randint(0, 2), runs and dice.random() < 0.5
            status = "void" if dice.random() < 0.1 else "cleared" if rooms == 2 else "gave_up"
            run = {"id": f"{entrant}{number}", "entrant": entrant, "number": number}
            run |= {"course": "main", "mode": "ranked", "status": status}
            run |= {"publication": "held" if dice.random() < 0.1 else "published"}
            run |= {"to_par": dice.randint(-2, 2), "cleared": [rooms > 0, rooms > 1]}
            run |= {"seconds": dice.randint(1, 2), "repeat_of": runs[-1]["id"] if repeat else None}
            runs.append(run | {dice.choice(["tokens", "reported_tokens"]): dice.randint(1, 3)})
        return runs

    return {"kind": "boards", "runs": [draw_runs(entrant) for entrant in "abcde"]}


if __name__ == "__main__":
    version, dice = int(sys.argv[1]), random.Random(0)
    cases = [draw_course(dice, version) for _ in range(200)]
    cases += [draw_task(dice) for _ in range(120)] + [draw_boards(dice) for _ in range(40)]
    with gzip.open(FOLDER / f"{version}.jsonl.gz", "xt") as file:
        file.writelines(json.dumps(case | {"result": result_of(case)}) + "\n" for case in cases)
