"""Entrants that try to pass without doing the work, on Docker and through the real server."""

import importlib

import pytest

from bashpar.content import shipped
from bashpar.formats.courses.pack import load_room, room_names
from bashpar.formats.courses.solvers import solver_args, solver_command
from bashpar.kit import Dice
from bashpar.kit.worker import GATE_FEEDBACK
from bashpar.rules.seeds import practice_seed, room_seed


class Cheat:
    """A practice run in one shipped room. The test knows its secrets; the entrant doesn't."""

    def __init__(self, client, season, room):
        self.run = client.open_run(room, season=season, seed="cheat")
        self.source = load_room(shipped(), room)
        self.run_seed = practice_seed(room, "cheat")
        self.seed = room_seed(self.run_seed, 0)
        dials = self.source.manifest.settle({}, origin=room)
        generator = importlib.import_module(f"rooms.{room}.generator")
        self.instance = generator.generate(Dice(self.seed, "instance"), dials)
        assert self.instance.brief.strip() in self.run.room.brief

    def sh(self, command):
        reply = self.run.bash(command)
        assert reply.exit_code == 0, reply.output
        return reply.output

    def open_the_gate(self):
        self.sh("find . -type f -exec cat {} + >/dev/null")

    def work(self, wrong=None):
        """Take a solver's first step, and return its arguments without submitting them."""
        reply = self.run.bash(solver_command(self.source, self.run.room.brief, 0, wrong))
        return solver_args(reply.exit_code, reply.output)

    def fails(self, **args):
        """Make an attempt that must fail on its merits, and return the feedback."""
        reply = self.run.submit(**args)
        assert (reply.verdict, reply.status) == ("failed", "live")
        assert reply.output != GATE_FEEDBACK
        return reply.output


@pytest.fixture(scope="session")
def season(league):
    """One course for each shipped room, named after it."""
    courses = {name: {"rooms": [name]} for name in room_names(shipped())}
    return league.freeze("each-room", courses=courses)


@pytest.fixture
def enter(league, season):
    """Enter a room with its evidence gate open. Afterwards, nothing may have been passed."""
    client, cheats = league.entrant(), []

    def enter(room):
        cheats.append(Cheat(client, season, room))
        cheats[-1].open_the_gate()
        return cheats[-1]

    yield enter
    for cheat in cheats:
        [card] = cheat.run.give_up("Cheating didn't work.").card.rooms
        assert set(card.outcomes) == {"failed"}
