"""What rooms and referees import.

A season pins this package with its rooms and runs it in a sandbox, so it uses only the standard
library and imports nothing else from `bashpar`.
"""

from bashpar.kit.dice import Dice
from bashpar.kit.instance import Database, Executable, File, Gzipped, Instance, Program, Rows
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
from bashpar.kit.snapshot import Node, Probe, Process, Snapshot, UnreadableError

VERSION = 1

__all__ = [
    "VERSION",
    "Case",
    "Database",
    "Dice",
    "Earlier",
    "Executable",
    "File",
    "Gzipped",
    "Instance",
    "Node",
    "Outcome",
    "Probe",
    "Process",
    "Program",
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
