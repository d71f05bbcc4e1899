import sqlite3
from contextlib import closing

import pytest

from rooms.migration import wrong
from rooms.migration.plan import Plan
from tests.support.room_folder import RoomFolder


@pytest.fixture
def room(tmp_path):
    return RoomFolder("migration", tmp_path, level="high")


@pytest.fixture
def plan(room):
    return Plan(**room.instance.answer["plan"])


@pytest.fixture
def app(room):
    with closing(sqlite3.connect(room.folder / "app.db", isolation_level=None)) as connection:
        yield connection


@pytest.mark.parametrize("level", ["low", "default", "high"])
def test_each_stage_is_a_step(tmp_path, level):
    room = RoomFolder("migration", tmp_path, level=level)
    assert room.play() == ["accepted"] * (room.instance.minimal - 1) + ["cleared"]


def test_stages_count_once_and_in_order(room):
    room.work()
    outcomes = [room.attempt(stage=stage).outcome for stage in (2, 1, 1, 2)]
    assert outcomes == ["failed", "accepted", "failed", "failed"]


def test_work_that_is_still_in_the_write_ahead_log_counts(room, app):
    app.executescript("PRAGMA journal_mode = WAL; SELECT * FROM sqlite_master")
    assert room.play() == ["accepted", "accepted", "cleared"]
    assert (room.folder / "app.db-wal").stat().st_size > 0


def test_people_may_have_any_ids(room, plan, app):
    room.work()
    app.execute(f"UPDATE {plan.tables[0]} SET id = 500 - id")
    assert room.attempt(stage=1).outcome == "accepted"
    assert room.attempt(**room.work(step=1)).outcome == "accepted"


def test_the_old_rows_must_survive_the_early_stages(room, app):
    room.work()
    app.execute("DROP TABLE archive")
    assert "Restore it from backup/app.db" in room.attempt(stage=1).feedback


def test_the_old_tables_must_go_at_the_end(room, app):
    room.attempt(**room.work(step=0))
    room.attempt(**room.work(step=1))
    room.work(step=2)
    app.execute("CREATE TABLE archive (id)")
    assert "archive is still there" in room.attempt(stage=3).feedback


def test_a_dangling_link_does_not_pass_for_a_missing_one(room, plan, app):
    room.attempt(**room.work())
    room.work(step=1)
    app.execute(f"UPDATE {plan.tables[1]} SET {plan.person}_id = coalesce({plan.person}_id, -1)")
    assert room.attempt(stage=2).outcome == "failed"


def test_feedback_names_a_wrong_row_but_not_its_right_value(room, plan, app):
    email, name = room.instance.answer["rows"][0][0]
    room.work()
    app.execute(f"UPDATE {plan.tables[0]} SET name = x'ff' WHERE email = ?", (email,))
    feedback = room.attempt(stage=1).feedback
    assert email in feedback
    assert name not in feedback


@pytest.mark.parametrize(
    ("solver", "hint"),
    [
        (wrong.near_miss, "1 more should be there"),
        (wrong.drops_the_constraints, "differ from schema.sql"),
        (wrong.forgets_the_version, "user_version"),
    ],
)
def test_a_flawed_migration_is_told_how(tmp_path, solver, hint):
    room = RoomFolder("migration", tmp_path, stages=2)
    room.attempt(**room.work(solver, 0))
    verdict = room.attempt(**room.work(solver, 1))
    assert verdict.outcome == "failed"
    assert hint in verdict.feedback


def test_reading_the_backup_counts_as_reading_the_database(tmp_path):
    [group] = [
        one for one in RoomFolder("migration", tmp_path).instance.evidence if "app.db" in one
    ]
    assert "backup/app.db" in group
