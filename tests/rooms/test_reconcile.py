import sqlite3
from contextlib import closing
from datetime import date

import pytest

from rooms.reconcile import wrong
from rooms.reconcile.books import Channel, Entry, Terms
from tests.support.room_folder import RoomFolder


@pytest.fixture
def room(tmp_path):
    return RoomFolder("reconcile", tmp_path, errors=2)


def run(room, script):
    with closing(sqlite3.connect(room.folder / "books.db")) as books:
        books.executescript(script)


@pytest.mark.parametrize("level", ["low", "default", "high"])
def test_each_correction_is_a_step(tmp_path, level):
    room = RoomFolder("reconcile", tmp_path, level=level)
    assert room.play() == ["accepted"] * (room.instance.minimal - 1) + ["cleared"]


def test_a_correction_counts_once(room):
    assert room.play(wrong.same_correction_again) == ["accepted", "failed"]


def test_a_missing_row_reads_the_same_for_right_and_wrong_corrections(room):
    right = room.attempt(**room.work(wrong.no_row_inserted))
    assert right.outcome == "failed"
    assert right == room.attempt(reference="INV-1", amount_cents=1)


def test_the_right_reference_with_a_wrong_amount_is_not_confirmed(room):
    close = room.attempt(**room.work(wrong.near_miss))
    run(room, "INSERT INTO corrections VALUES ('INV-1', 1)")
    assert close == room.attempt(reference="INV-1", amount_cents=1)


def test_stray_rows_must_go_before_the_last_step(room):
    run(room, "INSERT INTO corrections VALUES ('INV-1', 1)")
    assert room.play() == ["accepted", "failed"]
    run(room, "DELETE FROM corrections WHERE reference = 'INV-1'")
    assert room.attempt(**room.work(step=1)).outcome == "cleared"


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE entries SET amount_cents = 1 WHERE id = 3",
        "DELETE FROM entries WHERE id = 3",
        "ALTER TABLE entries RENAME TO old; CREATE VIEW entries AS SELECT * FROM old",
    ],
)
def test_the_entries_must_stay_intact(room, script):
    args = room.work()
    run(room, script)
    assert "Restore it from backup/books.db" in room.attempt(**args).feedback


def test_a_fee_is_taken_from_the_converted_amount_and_delay_skips_weekends():
    terms = Terms(
        month=date(2025, 6, 1),
        channels={"card": Channel(fee_basis_points=100, fee_fixed_cents=20, delay_days=1)},
        rates=[("USD", date(2025, 5, 1), 500_000), ("USD", date(2025, 5, 31), 900_000)],
    )
    friday = Entry(date(2025, 5, 30), "INV-1", "Oak Paper", 10_099, "card", "USD")
    assert terms.settles_on(friday) == date(2025, 6, 2)
    assert terms.total_cents([friday]) == 5_050 - 51 - 20


def test_reading_the_backup_counts_as_reading_the_database(tmp_path):
    [group] = [
        one for one in RoomFolder("reconcile", tmp_path).instance.evidence if "books.db" in one
    ]
    assert "backup/books.db" in group
