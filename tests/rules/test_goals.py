import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.rules.goals import Goal, parse_goal
from bashpar.rules.samples import Sample

FORMS = {
    "zone:1657": "be in zone 1657",
    "checkpoints": "reach every checkpoint, in any order",
    "quest:783": "complete quest 783",
    "achievement:628": "earn achievement 628",
    "level:10": "reach level 10",
    "quests:5": "have 5 or more quests completed",
    "achpoints:100": "have 100 achievement points",
    "item:6948": "hold item 6948",
    "quality:0": "hold an item of poor quality or better",
    "quality:7": "hold an item of heirloom quality",
    "skill:186:75": "raise skill 186 to 75",
    "money:10000": "hold 10,000 copper",
    "score:999999999999": "earn as much XP per hour as possible",
}


@pytest.mark.parametrize("text", FORMS)
def test_each_form_reads_back_and_is_worded(text):
    assert (str(parse_goal(text)), parse_goal(text).describe()) == (text, FORMS[text])


def test_case_and_blanks_are_ignored():
    assert parse_goal(" Skill: 186 :75\n") == Goal("skill", id=186, amount=75)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "unknown form"),
        ("lvl:10", "unknown form"),
        ("level", "write it as level:<n>"),
        ("skill:186", "write it as skill:<id>:<n>"),
        ("skill:1:2:3:4", "write it as skill:<id>:<n>"),
        ("checkpoints:4", "write it as checkpoints"),
        ("quality:8", "from 0 to 7"),
        ("money:2147483647", "from 1 to 2147483646"),
        *((f"level:{n}", "whole number") for n in ("", "0", "-1", "1.5", "ten", "1_0", "²", "256")),
        pytest.param("score:" + "9" * 9999, "whole number", id="endless"),
    ],
)
def test_a_mistake_is_named_beside_all_twelve_forms(text, problem):
    with pytest.raises(InvalidError, match=problem) as raised:
        parse_goal(text)
    forms = str(raised.value).partition("The valid forms are ")[2].split(", ")
    assert {form.split(":")[0] for form in forms} == {form.split(":")[0] for form in FORMS}
    assert len(forms) == 12
    assert len(str(raised.value)) < 500


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["", "zone:", "skill:1:", "score:"]), st.text("0123456789: -x\0²") | st.text()
)
def test_any_text_is_a_goal_or_a_clear_refusal(prefix, rest):
    try:
        goal = parse_goal(prefix + rest)
    except InvalidError:
        return
    assert parse_goal(str(goal)) == goal


@pytest.mark.parametrize(
    ("wanted", "meeting"), [(0, {0, 1, 2, 3, 4, 5, 6}), (4, {4, 5, 6}), (6, {6}), (7, {7})]
)
def test_quality_is_that_or_better_with_heirlooms_apart(wanted, meeting):
    goal = parse_goal(f"quality:{wanted}")
    assert {held for held in range(8) if goal.met_by(Sample(0, qualities=(held,)))} == meeting
    assert not goal.met_by(Sample(0))
