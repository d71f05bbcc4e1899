"""Has the reference solver play the runs that name it as their agent."""

from functools import lru_cache
from typing import cast

from bashpar.content import shipped
from bashpar.errors import InvalidError, TooLargeError
from bashpar.files import parse_toml
from bashpar.formats.format import Format
from bashpar.formats.room_game import RoomGame
from bashpar.formats.solver import SolverPlayer
from bashpar.judging.referees import RoomError
from bashpar.league.seasons import Seasons
from bashpar.runs.live import LiveRun
from bashpar.seasons.definition import SeasonFile
from bashpar.store.retry import retry_in_thread


class Solving:
    def __init__(self, seasons: Seasons, formats: dict[str, Format]) -> None:
        self._seasons, self._formats = seasons, formats
        self._source = lru_cache(maxsize=16)(self._read_source)

    async def play(self, run: LiveRun) -> None:
        """A solver that can't clear its room gives up, so that it is seen to have lost."""
        game, format = cast(RoomGame, run.game), self._formats[run.row.format]
        notice = None
        try:
            source = await retry_in_thread(self._source, run.row.season, run.row.course)
            while (player := await SolverPlayer.ready(game)) and not run.phase.over:
                await format.solve_room(source, player)
                if game.index == player.room.index:
                    break
        except (RoomError, InvalidError, TooLargeError) as error:
            # It may quote the solver's source.
            notice = str(error)
        run.end_soon("gave_up", "the reference solver didn't clear the room", notice)

    def _read_source(self, season: str, course: str) -> str:
        if source := self._seasons.source(season, course):
            return source
        # An earlier release kept no solvers with its seasons, so those on disk stand in.
        file = parse_toml(self._seasons.row(season).definition, SeasonFile, origin=season)
        path = shipped() / "seasons" / f"{season}.toml"
        return self._formats[file.formats[course]].read(path, file, course)
