"""Time the judge: sampling many characters on MariaDB, and scoring long runs.

Run it from the repository's root, with a Docker engine: python -m benchmarks.judge
"""

import json
import time
from statistics import median

import msgspec
import sqlalchemy as sql

from bashpar.formats.worlds.judge import schema
from bashpar.formats.worlds.judge.reader import Subject
from bashpar.rules.samples import Sample, Watch
from bashpar.rules.world_result import WorldRules, world_result
from tests.support.realm import QUALITIES, Realm
from tests.support.services import database_server

CHARACTERS = 500
QUESTS, ACHIEVEMENTS, ITEMS, SKILLS = 500, 200, 150, 30
"""What each character has: a well-played one's worth."""
INTERVAL_SECONDS = 15
REPEATS = 5


def median_seconds(work, *args):
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        work(*args)
        times.append(time.perf_counter() - started)
    return median(times)


def add_veteran(realm):
    guid, entries = realm.create(level=60), list(QUALITIES)
    items = range(guid * ITEMS, (guid + 1) * ITEMS)
    rows = {
        schema.character_queststatus_rewarded: [{"quest": n} for n in range(QUESTS)],
        schema.character_achievement: [{"achievement": n} for n in range(ACHIEVEMENTS)],
        schema.character_skills: [{"skill": n, "value": 75} for n in range(SKILLS)],
        schema.character_inventory: [{"item": n, "slot": n % ITEMS} for n in items],
    }
    instances = [{"guid": n, "itemEntry": entries[n % len(entries)]} for n in items]
    with realm.engine.begin() as connection:
        connection.execute(schema.item_instance.insert(), instances)
        for table, owned in rows.items():
            connection.execute(table.insert(), [row | {"guid": guid} for row in owned])
    return guid


def time_sampling():
    print(
        f"Sampling characters with {QUESTS} quests, {ACHIEVEMENTS} achievements, {ITEMS} items "
        f"and {SKILLS} skills each (median of {REPEATS})"
    )
    print(f"{'characters':>10} {'queries':>8} {'ms':>8} {'of interval':>12}")
    with database_server("start-mariadb", "mysql+pymysql", "mysql") as server:
        realm = Realm(server.new_database(), server.new_database())
        guids = [add_veteran(realm) for _ in range(CHARACTERS)]
        subject = Subject(0, Watch(quests=frozenset({7}), skills=frozenset({7})))
        queries = []
        sql.event.listen(sql.Engine, "before_cursor_execute", lambda *call: queries.append(call))
        with realm.reader(points=dict.fromkeys(range(ACHIEVEMENTS), 10)) as reader:
            reader.sample({guids[0]: subject})
            for count in (1, 50, CHARACTERS):
                queries.clear()
                seconds = median_seconds(reader.sample, dict.fromkeys(guids[:count], subject))
                print(
                    f"{count:>10} {len(queries) / REPEATS:>8g} {seconds * 1e3:>8.1f} "
                    f"{seconds / INTERVAL_SECONDS:>12.2%}"
                )


def rescore(rules, stored):
    return world_result(rules, (msgspec.json.decode(line, type=Sample) for line in stored))


def time_scoring():
    print(f"Parsing and scoring a progress run's stored samples (median of {REPEATS})")
    print(f"{'hours':>10} {'samples':>8} {'ms':>8} {'µs a sample':>12}")
    for hours in (1, 15, 60, 240):
        rules = WorldRules("score:999999999", hours * 3600)
        samples = (
            Sample(second, total_xp=second + second % 11, saved_at=second, qualities=(1, 2))
            for second in range(0, hours * 3600 + 1, INTERVAL_SECONDS)
        )
        stored = [json.dumps(sample.to_payload()) for sample in samples]
        seconds = median_seconds(rescore, rules, stored)
        each = seconds / len(stored)
        print(f"{hours:>10} {len(stored):>8} {seconds * 1e3:>8.1f} {each * 1e6:>12.1f}")


if __name__ == "__main__":
    time_sampling()
    print()
    time_scoring()
