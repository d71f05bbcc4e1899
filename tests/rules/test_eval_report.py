import pytest
from hypothesis import given
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.rules.eval_report import EvalCell, build_report
from bashpar.rules.evals import EvalProgress, Grid, Seeds
from bashpar.rules.statistics import Interval


def report_of(scores, fixed=(), **facts):
    cells = [
        EvalCell(agent, "hall", seed, 1, f"{agent}{seed}", "cleared", score, True, **facts)
        for agent, own in scores.items()
        for seed, score in enumerate(own)
    ]
    unused = dict.fromkeys(EvalProgress.__dataclass_fields__)
    progress = EvalProgress(**unused | {"agents": list(scores), "state": "done"})
    return build_report(progress, cells, [], Interval(-3, 10), set(fixed))


def test_the_better_agent_is_named_and_the_worst_runs_lead():
    report = report_of({"old": [-3, -1] * 11 + [-3, 2], "new": [-3] * 24})
    (difference,) = report.differences
    assert (difference.better, difference.more_seeds) == ("new", None)
    assert difference.words.startswith("new is better than old, by 1.12 Ƀash a run (95%: +0.")
    assert [[cell.to_par for cell in room.worst] for room in report.rooms] == [[2, -1, -1], []]
    assert not report.notes


def test_a_close_call_says_how_many_more_seeds_it_needs():
    (difference,) = report_of({"old": [-1, -1] + [-3] * 8, "new": [-3] * 10}).differences
    assert difference.better is None
    assert f"about {difference.more_seeds} more seeds" in difference.words


def test_all_seeds_of_a_fixed_room_are_one_instance():
    report = report_of({"bot": [-3] * 30}, fixed=["hall"])
    assert (report.agents[0].runs, report.agents[0].instances) == (30, 1)
    assert "Too few runs" in report.notes[0]


def test_an_unknown_price_is_blank():
    (agent,) = report_of({"bot": [-3, -3]}, tokens=5).agents
    assert (agent.tokens.mean, agent.cost_usd, agent.cost_per_run) == (5, None, None)


@given(st.tuples(*[st.integers(1, 4)] * 4))
def test_a_grid_has_each_cell_once_and_pairs_agents_first(sides):
    grid = Grid(*sides)
    places = [grid.place(cell) for cell in range(grid.size)]
    assert len(set(places)) == grid.size
    assert len({place[1:] for place in places[: grid.agents]}) == 1


@given(st.text("0123-, a", max_size=7))
def test_seeds_are_distinct_or_refused(text):
    try:
        seeds = Seeds(text)
    except InvalidError:
        return
    assert len(set(seeds)) == len(seeds) > 0


def test_seeds_keep_their_order():
    assert list(Seeds("8-10, dawn,007")) == ["8", "9", "10", "dawn", "007"]
    with pytest.raises(InvalidError):
        Seeds("1-")
