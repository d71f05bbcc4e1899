import csv
import io
import unicodedata
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from bashpar.tables import Table, ToPar, printable


def drawn(table):
    console = Console(file=io.StringIO(), width=200, color_system=None)
    console.print(table)
    return console.file.getvalue()


def read_back(table):
    return list(csv.reader(io.StringIO(table.to_csv())))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "  =1", "\uff1d1"])
def test_a_formula_stays_text(text):
    assert read_back(Table([text], [[text]])) == [[f"'{text}"]] * 2


def test_numbers_stay_numbers_and_unknowns_stay_blank():
    row = [-3, ToPar(2), ToPar(0), 0.5, Decimal("1.25"), None, 'a,"b"']
    table = Table(list("abcdefg"), [row])
    assert read_back(table)[1] == ["-3", "2", "0", "0.5", "1.25", "", 'a,"b"']
    assert drawn(table).splitlines()[-1].split() == ["-3", "+2", "E", "0.5", "1.25", 'a,"b"']


def test_markup_and_escapes_stay_text_everywhere_in_a_terminal():
    hostile = "[red]x[/] :smile: \x1b]0;title\x07"
    output = drawn(Table([hostile], [[hostile]], title=hostile, caption=hostile))
    assert output.count(r"[red]x[/] :smile: \x1b]0;title\x07") == 4


def test_line_ends_are_kept_only_when_asked_for():
    assert printable("a\r\n\tb\rc\u202e") == r"a\r\n\tb\rc\u202e"
    assert printable("a\r\n\tƀ\rc", multiline=True) == "a\n\tƀ\\rc"


@settings(derandomize=True)
@given(st.text(st.characters(max_codepoint=0xA0) | st.characters(exclude_categories=())))
def test_no_text_keeps_a_control_character_or_leaves_its_cell(text):
    assert not {unicodedata.category(each) for each in printable(text)} & {"Cc", "Cs"}
    assert [len(row) for row in read_back(Table(["a", "b"], [[text, 1]]))] == [2, 2]
