"""What rooms and referees import.

A season pins this package with its rooms and runs it in a sandbox, so it uses only the standard
library and imports nothing else from `bashpar`.
"""

from bashpar.kit.dice import Dice
from bashpar.kit.instance import Database, Executable, File, Gzipped, Instance, Program, Rows
from bashpar.kit.instruments import Budget, InvalidQuestionError, Question
from bashpar.kit.judging import (
    Case,
    Earlier,
    Outcome,
    Result,
    Submission,
    Verdict,
    accepted,
    cleared,
    failed,
)
from bashpar.kit.planted import Planted
from bashpar.kit.snapshot import Node, Probe, Process, Snapshot, UnreadableError

VERSION = 1

__all__ = [
    "VERSION",
    "Budget",
    "Case",
    "Database",
    "Dice",
    "Earlier",
    "Executable",
    "File",
    "Gzipped",
    "Instance",
    "InvalidQuestionError",
    "Node",
    "Outcome",
    "Planted",
    "Probe",
    "Process",
    "Program",
    "Question",
    "Result",
    "Rows",
    "Snapshot",
    "Submission",
    "UnreadableError",
    "Verdict",
    "accepted",
    "cleared",
    "failed",
]
