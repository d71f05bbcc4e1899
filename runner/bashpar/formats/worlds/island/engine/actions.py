"""The game's tools. Each class is one tool: its arguments, its description and its effect."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, get_args

from bashpar.formats.worlds.island.engine import combat, views
from bashpar.formats.worlds.island.engine.action_context import ActionContext, RefusedError, choose
from bashpar.formats.worlds.island.engine.arguments import number, one_of
from bashpar.formats.worlds.island.engine.items import ITEMS, TONIC, Item

_MOST = 9999
"""Of any id or count."""


@dataclass
class Action(ABC):
    open_to_the_dead: ClassVar[bool] = False

    @abstractmethod
    def perform(self, turn: ActionContext) -> None:
        """Change the turn's character, or raise RefusedError."""

    @classmethod
    def description(cls) -> str:
        return " ".join((cls.__doc__ or "").split())


@dataclass
class Look(Action):
    """See this zone's ways, creatures, shop and quests, and your bag and quest log. Instant."""

    open_to_the_dead = True

    def perform(self, turn: ActionContext) -> None:
        turn.say(f"You are {'dead ' if turn.you.dead else ''}in {turn.here.name}.")
        turn.details |= views.surroundings(turn)


@dataclass
class Atlas(Action):
    """List the whole island's zones, creatures, quests, items or achievements, with the ids that
    tools and goals use. Instant.
    """

    open_to_the_dead = True
    topic: views.Topic = one_of(get_args(views.Topic))  # noqa: RUF009

    def perform(self, turn: ActionContext) -> None:
        turn.say(f"The island's {self.topic}.")
        turn.details[self.topic] = views.atlas(turn, self.topic)


@dataclass
class Travel(Action):
    """Go to a neighbouring zone. Roads are safe. A way with a `danger` is a short cut where, with
    that `percent` chance, its creature lands from 1 to `most_blows` blows, which can kill you.
    """

    to: int = number(0, _MOST, description="The zone's id.")

    def perform(self, turn: ActionContext) -> None:
        you = turn.you
        way = choose(self.to, turn.island.ways_from(you.zone), "a zone next to this one")
        turn.seconds += way.seconds
        combat.risk_ambush(turn, way.danger)
        if you.dead:
            return
        you.zone = self.to
        you.visited.add(self.to)
        if turn.here.town:
            you.home = self.to
        turn.say(f"You arrive in {turn.here.name}.")


@dataclass
class Fight(Action):
    """Fight one creature of this zone for XP, copper and loot: 4 seconds, and 3 for each round, 13
    rounds at most. You strike first. Blows vary by 25%, one in ten of the creature's is doubled,
    and you take 100/(100 + armour) of each. Running away costs one more blow. Elites drop better
    gear, and come back 90 seconds after they fall.
    """

    creature: int = number(0, _MOST, description="The creature's id.")
    stance: combat.Stance = one_of(  # noqa: RUF009
        combat.STANCES,
        default="steady",
        description="; ".join(
            f"{stance} deals {dealt}% and takes {taken}%"
            for stance, (dealt, taken) in combat.STANCES.items()
        ),
    )
    flee_below: int = number(
        0, 100, default=30, description="Run when your health falls below this percentage."
    )

    def perform(self, turn: ActionContext) -> None:
        near = {id: c for id, c in turn.island.creatures.items() if c.zone == turn.you.zone}
        creature = choose(self.creature, near, "a creature of this zone")
        if away := combat.seconds_away(turn, creature):
            raise RefusedError(f"{creature.name} comes back in {away} seconds.")
        combat.fight(turn, creature, self.stance, self.flee_below)


@dataclass
class Rest(Action):
    """Wait in safety and regain 5% of your health each second, or 10% in a town."""

    seconds: int = number(0, 40, default=0, description="How long; 0 rests until you are whole.")

    def perform(self, turn: ActionContext) -> None:
        you = turn.you
        hundredths_a_second = you.max_health * (10 if turn.here.town else 5)
        until_whole = -(100 * (you.health - you.max_health) // hundredths_a_second)
        turn.seconds += self.seconds or until_whole
        you.heal(turn.seconds * hundredths_a_second // 100)
        turn.say(f"You rest for {turn.seconds} seconds.")


@dataclass
class Mine(Action):
    """Dig one ore from this zone's vein in 10 seconds, and gain 1 to 3 in mining (skill 186) up to
    the vein's `teaches_until`. Richer veins have a `danger`, as short cuts do.
    """

    def perform(self, turn: ActionContext) -> None:
        you, vein = turn.you, turn.here.vein
        if vein is None:
            raise RefusedError(f"{turn.here.name} has no vein; the atlas of zones shows them.")
        if you.mining < vein.skill_needed:
            raise RefusedError(f"This vein needs {vein.skill_needed} in mining.")
        turn.seconds += 10
        combat.risk_ambush(turn, vein.danger)
        if you.dead:
            return
        turn.give(vein.ore)
        if you.mining < vein.teaches_until:
            you.mining = min(vein.teaches_until, you.mining + turn.dice.between(1, 3))
            turn.say(f"Your mining rises to {you.mining}.")


@dataclass
class Accept(Action):
    """Take a quest that this town offers, in 1 second. Only kills made afterwards count."""

    quest: int = number(0, _MOST)

    def perform(self, turn: ActionContext) -> None:
        quest = choose(self.quest, views.offered_quests(turn), "a quest that is offered you here")
        turn.seconds += 1
        turn.you.accepted[quest.id] = turn.you.slain[quest.target]
        turn.say(f"You accept “{quest.title}”.")


@dataclass
class HandIn(Action):
    """Hand in a finished quest in its `hand_in_at` town, in 1 second, and take the reward."""

    quest: int = number(0, _MOST)

    def perform(self, turn: ActionContext) -> None:
        you = turn.you
        open_quests = {id: turn.island.quests[id] for id in you.accepted}
        quest = choose(self.quest, open_quests, "a quest that you have accepted")
        if lacking := you.still_needed(quest):
            raise RefusedError(f"“{quest.title}” still needs {lacking} of {quest.target}.")
        if you.zone != quest.hand_in_at:
            raise RefusedError(f"“{quest.title}” is handed in at zone {quest.hand_in_at}.")
        turn.seconds += 1
        if quest.kind == "bring":
            you.part_with(quest.target, quest.count)
        del you.accepted[quest.id]
        you.handed_in.add(quest.id)
        turn.say(f"You complete “{quest.title}”.")
        turn.reward(xp=quest.xp, money=quest.money)
        if quest.item:
            turn.need_room_for(quest.item)
            turn.give(quest.item)


@dataclass
class Buy(Action):
    """Buy from this town's shop at the item's `price`, in 1 second."""

    item: int = number(0, _MOST)
    count: int = number(1, _MOST, default=1)

    def perform(self, turn: ActionContext) -> None:
        stock = {entry: ITEMS[entry] for entry in turn.here.shop}
        item = choose(self.item, stock, "an item on sale here")
        cost = item.price * self.count
        if cost > turn.you.money:
            raise RefusedError(f"That costs {cost} copper, and you have {turn.you.money}.")
        turn.need_room_for(item.id)
        turn.seconds += 1
        turn.you.money -= cost
        turn.give(item.id, self.count)


@dataclass
class Sell(Action):
    """Sell from your bag in any town at the item's `value`, in 1 second."""

    item: int = number(0, _MOST)
    count: int = number(1, _MOST, default=1)

    def perform(self, turn: ActionContext) -> None:
        if not turn.here.town:
            raise RefusedError(f"{turn.here.name} has no shop; go to a town.")
        item = _from_bag(turn, self.item)
        if self.count > turn.you.bag[item.id]:
            raise RefusedError(f"You have only {turn.you.bag[item.id]} of {item.name}.")
        turn.seconds += 1
        turn.you.part_with(item.id, self.count)
        turn.you.money += item.value * self.count
        turn.say(f"You sell {self.count} × {item.name} for {item.value * self.count} copper.")


@dataclass
class Use(Action):
    """Put on a weapon or armour from your bag, or drink a tonic for half your health. 1 second."""

    item: int = number(0, _MOST)

    def perform(self, turn: ActionContext) -> None:
        you, item = turn.you, _from_bag(turn, self.item)
        turn.seconds += 1
        you.part_with(item.id, 1)
        if item.slot:
            turn.say(f"You put on {item.name}.")
            if item.slot in you.worn:
                turn.need_room_for(you.worn[item.slot])
                you.bag[you.worn[item.slot]] += 1
            you.worn[item.slot] = item.id
        elif item.id == TONIC:
            turn.say(f"You drink {item.name}.")
            you.heal(you.max_health // 2)
        else:
            raise RefusedError(f"{item.name} can't be worn or drunk.")


@dataclass
class Revive(Action):
    """Come back to life in the last town you visited: 40 seconds and a quarter of your copper."""

    open_to_the_dead = True

    def perform(self, turn: ActionContext) -> None:
        you = turn.you
        if not you.dead:
            raise RefusedError("You are alive.")
        turn.seconds += 40
        you.money -= you.money // 4
        you.zone = you.home
        you.heal(you.max_health // 2)
        turn.say(f"You wake in {turn.here.name}.")


def _from_bag(turn: ActionContext, entry: int) -> Item:
    return choose(entry, {held: ITEMS[held] for held in turn.you.bag}, "an item in your bag")


ACTIONS: Mapping[str, type[Action]] = {
    "look": Look,
    "atlas": Atlas,
    "travel": Travel,
    "fight": Fight,
    "rest": Rest,
    "mine": Mine,
    "accept": Accept,
    "hand_in": HandIn,
    "buy": Buy,
    "sell": Sell,
    "use": Use,
    "revive": Revive,
}
