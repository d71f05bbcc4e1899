"""A new format is this one file, and one line in the registry."""

import io
import json
import sys
from dataclasses import dataclass
from hashlib import sha256

import pytest
from pydantic import BaseModel

from bashpar.audit.documents import Examiner
from bashpar.audit.report import expect, make
from bashpar.audit.trust import Trust
from bashpar.cli.main import main
from bashpar.errors import InvalidError
from bashpar.formats.format import Format
from bashpar.formats.registry import FORMATS
from bashpar.formats.room_game import RoomGame
from bashpar.offline_audit import audit_file
from bashpar.rules.entries import Judged
from bashpar.runs.shell import SHELL_TOOLS
from bashpar.sandbox.backend import Spec
from bashpar.seasons.course import Course, Timing
from bashpar.wire import RoomView, Tool
from tests.support.backends import QUICKEST
from tests.support.league import League, eventually

SAY = Tool("say", "Say the room's word backwards.", {"type": "object"}, goal=True)


class Words(BaseModel):
    words: list[str]


@dataclass(frozen=True)
class Word:
    name: str
    title: str = "A word"
    goal: str = SAY.name


def outcome_of(room, args):
    return "cleared" if args.get("word") == room.name[::-1] else "failed"


class Backwards(Format):
    @staticmethod
    def read(path, file, name):
        return " ".join(file.courses[name].rooms)

    @staticmethod
    async def pin(pinning):
        return Words(words=pinning.source.split())

    @staticmethod
    def load(manifest, name, read_blob):
        digest = manifest.courses[name].pins_sha256
        rooms = [*map(Word, Words.model_validate_json(read_blob(digest)).words)]
        return Course(timing=Timing(600, None), rooms=rooms, blobs={digest})

    @staticmethod
    def examiner(manifest, name, read_blob, allowance):
        return BackwardsExaminer(Backwards.load(manifest, name, read_blob))

    def game(self, calls):
        return BackwardsGame(calls, self.resources)


class BackwardsGame(RoomGame):
    async def enter(self):
        manifest = self.run.season.manifest
        return await self.referees.sandboxes.take(Spec(manifest.image, manifest.limits))

    async def show(self, *, resumed):
        word = self.run.course.rooms[self.index].name
        view = RoomView(word, f"Say {word} backwards.", [*SHELL_TOOLS, SAY], self.index, 1)
        return view, sha256(word.encode()).hexdigest()

    async def judge(self, call):
        outcome = outcome_of(self.run.course.rooms[self.index], call.args)
        state = await self.run.journal.keep(await self.sandbox.snapshot({}))
        return outcome, Judged(output="", work={}, snapshot=state, outputs=None, artifact=None)


class BackwardsExaminer(Examiner):
    pinned = "the words"

    def __init__(self, course):
        self.course = course

    async def regrade(self, documents, referees):
        for room, visit in zip(self.course.rooms, documents.transcript.visits, strict=False):
            for attempt in visit.attempts:

                def judge(room=room, attempt=attempt):
                    judged = outcome_of(room, attempt.args)
                    expect("the outcome", expected=judged, found=attempt.outcome)
                    return judged

                yield make("verdict", judge)


@pytest.fixture
def command(monkeypatch, capsys):
    """Run a command in this process, where the toy is known. Return its output, or its error."""
    monkeypatch.setenv("BASHPAR_SANDBOX", QUICKEST)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["bashpar", *map(str, args)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or capsys.readouterr().out

    return run


def test_a_toy_format_plays_scores_audits_and_reruns(tmp_path, monkeypatch, command):
    toy = {"main": {"format": "backwards", "rooms": ["stop", "drawer"]}}

    async def audit(bundle):
        return [each async for each in audit_file(io.BytesIO(bundle), Trust(), {}, None)]

    monkeypatch.setitem(FORMATS, "backwards", Backwards)
    with League.embedded(tmp_path, sandbox=QUICKEST) as league:
        league.freeze(courses=toy)
        entrant = league.entrant()
        run = entrant.open_run("main", "ranked")
        assert (run.bash("echo hello").output, run.view().left.idle_seconds) == ("hello\n", None)
        verdicts = []
        for word in "pots", "x", "reward":
            run.bash(f"echo {word} >note")
            verdicts.append(run.call("say", {"word": word}).verdict)
        assert verdicts == ["cleared", "failed", "cleared"]
        eventually(lambda: run.view().publication == "published")
        (row,) = league.admin.get("/v1/seasons/tiny/boards/absolute", dict)["rows"]
        assert (row["entrant"], row["value"]) == (entrant.name, -4)

        league.admin.download(f"/v1/runs/{run.id}/bundle", tmp_path / "bundle.zip")
        bundle = (tmp_path / "bundle.zip").read_bytes()
        checks = league.wait_for(audit(bundle))
        assert [each.detail for each in checks if each.name == "verdict"] == verdicts
        assert [each for each in checks if each.status == "failed"] == []

        (tmp_path / "ledger.jsonl").write_bytes(b"".join(run.ledger()))
        assert json.loads(command("score", tmp_path / "ledger.jsonl", "--json"))["to_par"] == -4
        rerun = "rerun", tmp_path / "bundle.zip"
        assert command(*rerun, "--attempt", "drawer.1", "-c", "cat note") == "x\n"
        assert "-x\n+reward\n" in command(*rerun, "--diff", "2.1", "2.2")
        assert "can't be replayed" in command(*rerun, "--replay")
        monkeypatch.setenv("BASHPAR_URL", league.url)
        monkeypatch.setenv("BASHPAR_TOKEN", entrant.token)
        assert "commitment" in command("season", "show")

        monkeypatch.delitem(FORMATS, "backwards")
        assert "there is no format 'backwards'" in league.wait_for(audit(bundle))[-1].detail
        with pytest.raises(InvalidError, match="there is no format 'backwards'"):
            league.freeze("next", courses=toy)
