"""Stores each entrant's standing as their runs change, and serves boards from the standings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

import msgspec
from sqlmodel import Session, func, select

from bashpar.errors import NotFoundError
from bashpar.files import suggest
from bashpar.league.board_view import Board
from bashpar.league.round_view import RoundBoard
from bashpar.league.rounds import rank_round, round_states
from bashpar.league.ruling_chain import rulings_on
from bashpar.league.run_queries import numbered_runs, with_estimated_usage
from bashpar.league.seasons import Seasons
from bashpar.rules.access import Viewer
from bashpar.rules.boards import BoardName, Row, rank
from bashpar.rules.facts import RunFacts
from bashpar.rules.rounds import MeanRow, Round
from bashpar.rules.rulings import Rulings
from bashpar.rules.settings import Rules
from bashpar.rules.standings import Result, Standing, results, standing
from bashpar.store.database import Database
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.league import StandingRow

R = TypeVar("R", bound=Row)


def refresh_standing(session: Session, run: RunRow, rules: Rules) -> None:
    """Fold the runs of this run's entrant again. Call it inside the write that changed the run."""
    key = {"season": run.season, "course": run.course, "entrant": run.entrant}
    runs, rulings = runs_and_rulings(session, **key)
    folded = msgspec.json.encode(standing(runs, rules, rulings))
    stored = session.get(StandingRow, key)
    # A round's board also rests on runs that are no one's best, and so change no standing.
    if folded != (stored.standing if stored else b"null") or run.mode == "holdout":
        revision = _revision(session, run.season, run.course) + 1
        session.merge(StandingRow(**key, standing=folded, revision=revision))


def has_baseline(session: Session, season: str, course: str, entrant: str) -> bool:
    stored = session.get(StandingRow, (season, course, entrant))
    folded = msgspec.json.decode(stored.standing, type=Standing | None) if stored else None
    return folded is not None and folded.baseline is not None


class Boards:
    """Every method blocks."""

    def __init__(self, database: Database, seasons: Seasons) -> None:
        self._database, self._seasons = database, seasons
        self._ranked: dict[tuple[str, str, BoardName], tuple[int, list[Row]]] = {}
        self._rounds: dict[tuple[str, str], tuple[object, tuple[Round | None, list[MeanRow]]]] = {}

    def page(
        self,
        viewer: Viewer | None,
        season: str,
        board: BoardName,
        course: str | None = None,
        offset: int = 0,
        limit: int = 100,
        places: Sequence[int] | None = None,
    ) -> Board:
        """The course defaults to `main`, or else to the first that has this board.

        `places` picks rows by their rising indexes, in place of the offset and the limit.
        """
        places = range(offset, offset + limit) if places is None else places
        courses = self.courses(season, board)
        course = course or next(iter(courses), None)
        if course not in courses:
            if course and courses:
                raise NotFoundError(
                    f"{course[:60]!r} has no {board} board; {suggest(course, courses)}"
                )
            raise NotFoundError(f"{season} has no {board} board")
        sealed = course in self._seasons.sealed_from(viewer, season)
        if self._seasons.get(season).manifest.plays_rounds(course):
            played, means = self._round(season, course)
            page = _picked(means, places)
            page = [replace(row, cost_usd=None) for row in page] if sealed else page
            return RoundBoard(
                season, course, board, sealed, len(means), offset, rows=page, round=played
            )
        rows = self.rows(season, course, board)
        shown = _picked(rows, places)
        if sealed:
            shown = [replace(row, result=None, provisional=None, baseline=None) for row in shown]
        return Board(
            season, course, board, sealed, len(rows), offset, shown, self._estimated(shown)
        )

    def _round(self, season: str, course: str) -> tuple[Round | None, list[MeanRow]]:
        rules = self._seasons.get(season).manifest.rules
        with self._database.read() as session:
            version = _revision(session, season, course), round_states(session, season, course)
            known = self._rounds.get((season, course))
            if known is None or known[0] != version:
                known = version, rank_round(session, season, course, rules)
                self._rounds[season, course] = known
        return known[1]

    def _estimated(self, rows: Sequence[Row]) -> list[str]:
        shown = [row.result.run for row in rows if row.result and row.result.tokens]
        return self._database.query(with_estimated_usage, shown) if shown else []

    def courses(self, season: str, board: BoardName) -> list[str]:
        """Name the courses that have this board, `main` first."""
        manifest, holdouts = self._seasons.get(season).manifest, board == "holdout"
        named = [name for name in manifest.courses if (name in manifest.holdouts) == holdouts]
        return sorted(named, key="main".__ne__)

    def rows(self, season: str, course: str, board: BoardName) -> Sequence[Row]:
        """Return a whole board, with nothing sealed. It is ranked again only after a change."""
        if self._seasons.get(season).manifest.plays_rounds(course):
            return self._round(season, course)[1]
        query = select(StandingRow.standing).filter_by(season=season, course=course)
        with self._database.read() as session:
            revision = _revision(session, season, course)
            ranked_at, rows = self._ranked.get((season, course, board), (0, []))
            if ranked_at == revision:
                return rows
            stored = session.exec(query).all()
        decode = msgspec.json.Decoder(Standing | None).decode
        rows = rank(board, filter(None, map(decode, stored)))
        self._ranked[season, course, board] = revision, rows
        return rows

    def history(
        self, viewer: Viewer | None, season: str, course: str, entrant: str
    ) -> list[Result]:
        """Return an entrant's published numbers, oldest first. A sealed holdout shows none."""
        if course in self._seasons.sealed_from(viewer, season):
            return []
        runs, rulings = self._database.query(runs_and_rulings, season, course, entrant)
        return results(rulings.corrected(runs))


def _picked(rows: Sequence[R], places: Sequence[int]) -> list[R]:
    return [rows[place] for place in takewhile(len(rows).__gt__, places)]


def runs_and_rulings(
    session: Session, season: str, course: str, entrant: str
) -> tuple[list[RunFacts], Rulings]:
    rows = numbered_runs(session, entrant, season=season, course=course)
    return [row.facts for row in rows], rulings_on(session, season, rows)


def _revision(session: Session, season: str, course: str) -> int:
    query = select(func.max(StandingRow.revision)).filter_by(season=season, course=course)
    return session.exec(query).one() or 0
