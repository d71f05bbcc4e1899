"""Plays the hidden device, and shows a wrong machine a shortest session on which it differs."""

import copy
import json
from collections import deque
from typing import Any

from bashpar.kit import (
    Instance,
    InvalidQuestionError,
    Planted,
    Question,
    Submission,
    Verdict,
    cleared,
    failed,
)
from rooms.common.questions import require_known


def measure(answer: Any, question: Question) -> list[str]:
    commands, most = question.args["commands"], len(answer["states"])
    require_known(commands, answer["commands"], "command")
    if len(commands) > most:
        raise InvalidQuestionError(f"a session has at most {most} commands")
    return _replies(answer["states"], commands)


def judge(instance: Instance, submission: Submission) -> Verdict:
    commands, device = instance.answer["commands"], instance.answer["states"]
    machine = submission.args["states"]
    if len(machine) > len(device):
        return failed(f"The machine may have at most {len(device)} states.")
    for number, state in enumerate(machine):
        if sorted(state) != commands or any(to["next"] >= len(machine) for to in state.values()):
            return failed(f"State {number} must lead to a listed state on {', '.join(commands)}.")
    sessions: dict[tuple[int, int], list[str]] = {(0, 0): []}
    waiting = deque(sessions)
    while waiting:
        pair = waiting.popleft()
        for command in commands:
            true, guessed = device[pair[0]][command], machine[pair[1]][command]
            session = [*sessions[pair], command]
            if true["reply"] != guessed["reply"]:
                shown = json.dumps({"commands": session, "replies": _replies(device, session)})
                return failed(f"The device's last reply here differs from your machine's: {shown}")
            if (after := (true["next"], int(guessed["next"]))) not in sessions:
                sessions[after] = session
                waiting.append(after)
    return cleared()


def planted(instance: Instance) -> Planted:
    return Planted({"states": instance.answer["states"]})


def near_miss(instance: Instance) -> Planted:
    states = copy.deepcopy(instance.answer["states"])
    transition = states[-1][instance.answer["commands"][0]]
    transition["reply"] = "NAK" if transition["reply"] == "ACK" else "ACK"
    return Planted({"states": states})


def _replies(states: list[Any], commands: list[str]) -> list[str]:
    replies, number = [], 0
    for command in commands:
        replies.append(states[number][command]["reply"])
        number = states[number][command]["next"]
    return replies
