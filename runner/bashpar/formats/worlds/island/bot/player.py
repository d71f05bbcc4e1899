"""How the bot gets about, fights and shops, whatever its goal."""

import heapq
import math
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Call = Callable[[str, Json], Json]
"""Calls a tool and returns its reply. Raises RunOverError once the run has ended."""

_BAG_NEARLY_FULL = 13


class RunOverError(Exception):
    pass


class Player:
    """Moving, fighting, mining and shopping. Each method takes one short step."""

    def __init__(self, call: Call, *, hardcore: bool) -> None:
        self._call = call
        self._margin = 0.5 if hardcore else 0.75
        """The most of its health that it expects to spend on a fight."""
        self.zones = self._atlas("zones")
        self.creatures = self._atlas("creatures")
        self.quests = self._atlas("quests")
        self.items = self._atlas("items")
        self.achievements = self._atlas("achievements")
        self.look()

    def look(self) -> None:
        self.seen = self.do("look")

    def do(self, tool: str, **args: Any) -> Json:
        reply = self._call(tool, args)
        self.you: Json = reply["you"]
        return reply

    def head_for(self, *zones: int) -> bool:
        """Say whether it is in one of the zones; if not, take one way towards the nearest."""
        if self.you["zone"] in zones:
            return True
        _, way = self.route(*zones)
        self._brace_for(way.get("danger"))
        self.do("travel", to=way["to"])
        return False

    def route(self, *zones: int) -> tuple[int, Json]:
        """Return the seconds to the nearest zone, and the first way, avoiding deadly trails."""
        exits = {way["to"]: way for way in self.zones[self.you["zone"]]["ways"]}
        frontier, settled = [(0, self.you["zone"], 0)], set()
        while True:
            seconds, zone, first = heapq.heappop(frontier)
            if zone in zones:
                return seconds, exits.get(first, {})
            settled.add(zone)
            for way in self.zones[zone]["ways"]:
                if way["to"] not in settled and self.can_brave(way.get("danger")):
                    step = (seconds + way["seconds"], way["to"], first or way["to"])
                    heapq.heappush(frontier, step)

    def can_brave(self, danger: Json | None) -> bool:
        return bool(self._worst_ambush(danger) < self.you["max_health"])

    def can_beat(self, creature: Json) -> bool:
        return self._stance_against(creature) is not None

    def hunt(self, creature: Json) -> None:
        if not self.head_for(creature["zone"]):
            return
        if self.you["health"] < self.you["max_health"]:
            self.do("rest")
        stance, flee_below = self._stance_against(creature), round(100 * (0.9 - self._margin))
        fight = self.do("fight", creature=creature["id"], stance=stance, flee_below=flee_below)
        if not fight["ok"]:
            self.do("rest", seconds=15)

    def dig(self, zone: int) -> None:
        if self.head_for(zone):
            self._brace_for(self.zones[zone]["vein"].get("danger"))
            self.do("mine")

    def keep_house(self, *, thrifty: bool, keep: set[int]) -> bool:
        """Revive, wear better gear, sell or shop, and say whether there was any such chore."""
        if self.you["health"] == 0:
            return bool(self.do("revive")["ok"])
        bag = self.seen["bag"]
        if better := self._upgrades(bag):
            return bool(self.do("use", item=better[0]["id"])["ok"])
        if len(bag) >= _BAG_NEARLY_FULL and not self.head_for(*self.towns()):
            return True
        if not self.seen["here"]["town"]:
            return False
        if spare := [item for item in bag if item["id"] not in keep]:
            return bool(self.do("sell", item=spare[0]["id"], count=spare[0]["count"])["ok"])
        shop = [item for item in self.seen["here"]["shop"] if item["price"] <= self.you["money"]]
        if not thrifty and (better := self._upgrades(shop)):
            return bool(self.do("buy", item=better[0]["id"])["ok"])
        return False

    def towns(self) -> list[int]:
        return [id for id, zone in self.zones.items() if zone["town"]]

    def _atlas(self, topic: str) -> dict[int, Json]:
        return {thing["id"]: thing for thing in self.do("atlas", topic=topic)[topic]}

    def _upgrades(self, items: list[Json]) -> list[Json]:
        worn = {item["slot"]: item["power"] for item in self.seen["worn"]}
        better = [item for item in items if item["power"] > worn.get(item.get("slot"), 0)]
        return sorted(better, key=lambda item: -item["quality"])

    def _blow(self, creature: Json) -> float:
        return float(creature["damage"] * 100 / (100 + self.you["armour"]))

    def _worst_ambush(self, danger: Json | None) -> float:
        if danger is None:
            return 0
        return float(self._blow(self.creatures[danger["creature"]]) * danger["most_blows"] * 1.7)

    def _brace_for(self, danger: Json | None) -> None:
        if self.you["health"] <= self._worst_ambush(danger):
            self.do("rest")

    def _stance_against(self, creature: Json) -> str | None:
        """Return the fastest stance that should win with health to spare."""
        for stance, dealt, taken in (("steady", 1, 1), ("guarded", 0.75, 0.55)):
            rounds = math.ceil(creature["health"] / (self.you["attack"] * dealt))
            harm = rounds * self._blow(creature) * taken
            if rounds <= 12 and harm <= self._margin * self.you["max_health"]:
                return stance
        return None
