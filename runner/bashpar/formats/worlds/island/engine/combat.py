"""Fights, ambushes and loot."""

import math
from typing import Literal

from bashpar.formats.worlds.island.engine import items
from bashpar.formats.worlds.island.engine.action_context import ActionContext
from bashpar.formats.worlds.island.engine.geography import Creature, Danger
from bashpar.formats.worlds.island.engine.island import vary

Stance = Literal["guarded", "steady", "reckless"]

STANCES: dict[Stance, tuple[int, int]] = {
    "guarded": (75, 55),
    "steady": (100, 100),
    "reckless": (140, 175),
}
"""The percentage of damage dealt, and of damage taken."""
SEARCH_SECONDS = 4
ROUND_SECONDS = 3
MOST_ROUNDS = 13
DOUBLE_BLOW_PERCENT = 10
BLOW_SPREAD_PERCENT = 25
ELITE_AWAY_SECONDS = 90

_ORDINARY_GEAR = ((items.RARE, 1), (items.UNCOMMON, 5), (items.COMMON, 15))
_ELITE_GEAR = ((items.EPIC, 4), (items.RARE, 35), (items.UNCOMMON, 100))
"""The first quality whose number beats a roll below 100 is the one that drops."""


def fight(turn: ActionContext, creature: Creature, stance: Stance, flee_below: int) -> None:
    """Trade blows, the character first, until one of them falls or the character runs."""
    you = turn.you
    dealt_percent, taken_percent = STANCES[stance]
    health = creature.health
    turn.seconds += SEARCH_SECONDS
    for _ in range(MOST_ROUNDS):
        turn.seconds += ROUND_SECONDS
        health -= vary(you.attack * dealt_percent // 100, BLOW_SPREAD_PERCENT, turn.dice)
        if health <= 0:
            turn.details["outcome"] = "won"
            _claim_victory(turn, creature)
            return
        _take_blow(turn, creature, taken_percent)
        if you.dead or you.health * 100 < you.max_health * flee_below:
            break
    if not you.dead:
        turn.say(f"You run from {creature.name}, which strikes once more and then recovers.")
        _take_blow(turn, creature, taken_percent)
    turn.details["outcome"] = "died" if you.dead else "fled"


def risk_ambush(turn: ActionContext, danger: Danger | None) -> None:
    if danger is None or turn.dice.below(100) >= danger.percent:
        return
    creature = turn.island.creatures[danger.creature]
    turn.say(f"{creature.name} ambushes you.")
    for _ in range(turn.dice.between(1, danger.most_blows)):
        _take_blow(turn, creature, 100)
        if turn.you.dead:
            return
    turn.you.ambushes += 1


def kill_xp(creature: Creature, level: int) -> int:
    """A creature is worth 15% more or less for each level that it is above or below you."""
    percent = min(200, max(0, 100 + 15 * (creature.level - level)))
    return (20 + 10 * creature.level) * (3 if creature.elite else 1) * percent // 100


def seconds_away(turn: ActionContext, creature: Creature) -> int:
    """Return how long it is until a slain elite is back, or 0 if the creature is there."""
    return max(0, math.ceil(turn.you.elites_return_at.get(creature.id, 0) - turn.starts_at))


def _take_blow(turn: ActionContext, creature: Creature, percent: int) -> None:
    blow = vary(creature.damage, BLOW_SPREAD_PERCENT, turn.dice)
    if turn.dice.below(100) < DOUBLE_BLOW_PERCENT:
        blow *= 2
    turn.you.hurt(max(1, blow * percent // (100 + turn.you.power("armour"))))
    if turn.you.dead:
        turn.say(f"{creature.name} kills you.")


def _claim_victory(turn: ActionContext, creature: Creature) -> None:
    you, dice = turn.you, turn.dice
    turn.say(f"You slay {creature.name}.")
    you.slain[creature.id] += 1
    if creature.elite:
        you.elites_return_at[creature.id] = turn.starts_at + turn.seconds + ELITE_AWAY_SECONDS
    purse = (2 + 2 * creature.level) * (4 if creature.elite else 1)
    turn.reward(xp=kill_xp(creature, you.level), money=vary(purse, 50, dice))
    if dice.below(2):
        turn.give(items.scrap_entry(creature.tier))
    roll = dice.below(100)
    for quality, beats in _ELITE_GEAR if creature.elite else _ORDINARY_GEAR:
        if roll < beats:
            turn.give(items.gear_entry(creature.tier, dice.pick(items.SLOTS), quality))
            return
