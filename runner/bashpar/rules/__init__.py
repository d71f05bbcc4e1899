"""The rules of the competition, as pure functions: no clock, database, file or container.

Live play, the re-grade and the audit all call these, so they can't disagree.
"""

from bashpar.rules.attempts import Attempt
from bashpar.rules.card import RoomScore, score_room
from bashpar.rules.goals import parse_goal
from bashpar.rules.progress import progress_score
from bashpar.rules.settings import Rules

__all__ = ["Attempt", "RoomScore", "Rules", "parse_goal", "progress_score", "score_room"]
