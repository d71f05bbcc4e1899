"""A device whose replies follow a hidden state machine."""

import json
from collections.abc import Mapping

from bashpar.kit import Dice, Instance
from rooms.common.budgets import scarce_budget

REPLIES = ("ACK", "NAK", "BUSY")
_COMMANDS = ("ARM", "FLUSH", "HOLD", "LATCH", "OPEN", "POLL", "PRIME", "SYNC", "TRIM", "VENT")

_BRIEF = """\
A valve controller's maker has gone out of business, and we need an emulator of it. The only unit is
in service, and the plant lends it for a few short sessions. Work out its protocol.

device.json lists its three commands and three replies. A teardown showed:
- It is a deterministic state machine with {states} states, and always powers on in the same one.
- In each state, each command gives one reply and leads to one state, perhaps the same one.
- Every state can be reached. Beyond that, replies and next states were drawn at random, so what the
  words mean tells nothing, and two states may happen to behave alike.

`session` powers it on and sends up to {states} commands. Send a machine of at most {states} states
with `submit_protocol`. It must reply as the device does to every sequence of commands, of any
length. A wrong machine is shown a shortest sequence on which it differs, with the device's replies.
"""


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    count, commands = dials["states"], sorted(dice.sample(_COMMANDS, 3))
    states = [
        {command: {"reply": dice.pick(REPLIES), "next": dice.below(count)} for command in commands}
        for _ in range(count)
    ]
    # Each state takes over one transition of an earlier state, so that all can be reached.
    free = list(states[0].values())
    for number in range(1, count):
        free.pop(dice.below(len(free)))["next"] = number
        free += states[number].values()
    sheet = {"commands": commands, "replies": REPLIES, "states": count}
    return Instance(
        brief=_BRIEF.format(states=count),
        files={"device.json": json.dumps(sheet, indent=1) + "\n"},
        evidence=[["device.json"]],
        answer={"commands": commands, "states": states},
        budgets={"session": scarce_budget(6 + 2 * count.bit_length(), dials["scarcity"])},
    )
