import csv

from bashpar.formats.worlds.figures import tables
from bashpar.rules.figures import Entry, Trial, cross_task_table, task_table
from bashpar.rules.world_result import WorldResult

STEADY, CHEAP = Entry("Steady", "high", "codex"), Entry("=Cheap", None, "builtin")


def trial(entry, met_seconds, cost_usd, outage=False):
    result = WorldResult(
        met=met_seconds is not None, met_seconds=met_seconds, play_seconds=3600, xp_earned=900
    )
    return Trial(entry, result, cost_usd, outage)


ROWS = task_table(
    [
        trial(STEADY, 605, 1.0),
        trial(STEADY, 6795, 2.0, outage=True),
        trial(CHEAP, None, 0.004),
        trial(CHEAP, 60, None),
    ],
    "time",
)


def test_a_terminal_table_shows_counts_marks_and_blanks():
    assert tables.task_display(ROWS, "time", "").rows == [
        (
            "1~",
            "Steady · high (codex) ⚠",
            "2/2",
            "34%–100%",
            "1:01:40",
            "10:05",
            900,
            "1.50*",
            "1.50",
            100,
        ),
        (
            "2~",
            "=Cheap (builtin)",
            "1/2",
            "9%–91%",
            "1:00",
            "1:00",
            900,
            "0.0040* (1 priced)",
            None,
            0,
        ),
    ]


def test_a_sheet_has_plain_numbers_and_no_formulas():
    _, cheap = csv.DictReader(tables.task_sheet(ROWS).to_csv().splitlines())
    shown = cheap["model"], cheap["cost_per_attempt"], cheap["cost_per_success"]
    assert shown == ("'=Cheap", "0.004", "")


def test_a_task_played_alone_is_blank_across_tasks():
    rows = cross_task_table({"both": ROWS, "alone": task_table([trial(CHEAP, 1, 1)], "time")})
    assert [row[1:] for row in tables.across_display(rows, "").rows] == [
        (100, 1, 100, None),
        (0, 1, 0, None),
    ]
