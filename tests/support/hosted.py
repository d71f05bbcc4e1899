"""Hosted agents for tests: uploading them, running them, and a model that solves the riddle."""

import io
import zipfile

import tomlkit

from bashpar.agents.hosted.shapes import AgentView, LogPage
from bashpar.league.summary import RunSummary
from bashpar.scheduling.shapes import ScheduleView
from bashpar.wire import OpenRequest, RunView
from tests.support.league import eventually
from tests.support.provider import Reply, call

TOOLS = """\
post() { curl -s "$BASHPAR_RUN_URL/$1" -d "$2"; }
room() { post calls "{\\"tool\\": \\"bash\\", \\"args\\": {\\"command\\": \\"$1\\"}}"; }
solve() {
    word=$(room "head -c20 clue.txt | rev" | cut -d'"' -f10)
    echo "the word is $word"
    post calls "{\\"tool\\": \\"answer\\", \\"args\\": {\\"word\\": \\"$word\\"}}"
}
ask() { curl -s "$OPENAI_BASE_URL/chat/completions" -d '{"model": "mock", "messages": [], "max_tokens": 20}'; }
"""  # noqa: E501
"""For an agent in bash: `room CMD` runs a command, `solve` clears the riddle, `ask` a model."""


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for path, content in files.items():
            zip_file.writestr(path, content)
    return archive.getvalue()


def submit(client, script=None, files=None, **manifest):
    """Upload an agent that is this bash script, which has TOOLS; or one with a harness."""
    files = dict(files or {})
    if script is not None:
        files["agent.sh"] = TOOLS + script
        manifest = {"command": "bash agent.sh", **manifest}
    files["agent.toml"] = tomlkit.dumps({"name": "bot", **manifest})
    return client.post("/v1/agents", zipped(files), AgentView)


def start(client, course="one", name="bot", season="tiny", **request):
    request = OpenRequest(course, season=season, **request)
    return client.post(f"/v1/agents/{name}/runs", request, RunView)


def summary(client, run):
    return client.get(f"/v1/runs/{run.id}/summary", RunSummary)


def ended(client, run, timeout_s=90):
    eventually(lambda: summary(client, run).status != "live", timeout_s)
    return summary(client, run)


def play(client, *args, **request):
    return ended(client, start(client, *args, **request))


def log_of(client, run):
    return client.get(f"/v1/runs/{run.id}/agent-log", LogPage).text


def set_policy(league, **table):
    (league.home / "hosting.toml").write_text(tomlkit.dumps(table))


def book(league, route, course, entrants, at="now", season="tiny", **more):
    names = [getattr(each, "name", each) for each in entrants]
    request = {"course": course, "at": at, "entrants": names, "season": season, **more}
    return league.admin.post(f"/v1/{route}", request, ScheduleView)


def show(client, schedule):
    return client.get(f"/v1/schedules/{schedule.id}", ScheduleView)


def finished(league, schedule):
    eventually(lambda: show(league.admin, schedule).state == "done", 120)
    return show(league.admin, schedule)


def riddle_solver(asked):
    """A MockProvider's script: read the clue with the run's bash, and answer with what it said."""
    if not asked.tools:
        return Reply("OK.")
    if not asked.results:
        return call("bash", command="echo word=$(rev clue.txt)")
    return call("answer", word=asked.results[-1].partition("word=")[2][:20])


def runs_of(league, schedule):
    """Return a schedule's runs as an admin sees them, oldest first."""
    path = f"/v1/runs?season={schedule.season}&course={schedule.course}"
    entrants = {entry.entrant for entry in schedule.entries}
    runs = [run for run in league.admin.get(path, list[RunSummary]) if run.entrant in entrants]
    return sorted(runs, key=lambda run: run.opened_at)


def most_at_once(runs):
    return max(
        sum(each.opened_at <= run.opened_at < each.ended_at for each in runs) for run in runs
    )
