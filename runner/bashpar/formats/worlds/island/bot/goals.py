"""What the bot does next, for each form of goal."""

import math

from .player import Call, Json, Player


class Bot(Player):
    """Chooses the step that brings the task's goal nearer, and grows stronger when none does."""

    def __init__(self, call: Call) -> None:
        self._task = call("standings", {})
        super().__init__(call, hardcore=self._task["hardcore"])
        self._kind, *numbers = self._task["goal"].split(":")
        self._numbers = [int(number) for number in numbers]

    def play(self) -> None:
        """Play until a call raises RunOverError."""
        while True:
            self.look()
            keep = {quest["target"] for quest in self.seen["quests_open"]}
            keep |= set(self._numbers if self._kind == "item" else ())
            if self.you["health"] and self._holds_goal():
                self.do("rest", seconds=5)
            elif not self.keep_house(thrifty=self._kind == "money", keep=keep):
                self._pursue(self._kind, *self._numbers)

    def _holds_goal(self) -> bool:
        """Say whether to stand still, since these goals can be lost before the judge looks."""
        if self._task["hardcore"] or self._kind not in ("zone", "item", "quality", "money"):
            return False
        wanted, held = self._numbers[0], self.seen["bag"] + self.seen["worn"]
        if self._kind == "item":
            return any(item["id"] == wanted for item in held)
        if self._kind == "quality":
            return any(item["quality"] >= wanted for item in held)
        return bool(self.you["zone"] == wanted if self._kind == "zone" else self._rich(wanted))

    def _rich(self, copper: int) -> bool:
        return bool(self.you["money"] >= copper)

    def _pursue(self, kind: str, *numbers: int) -> None:
        match kind:
            case _ if self._task["hardcore"]:
                self._train()
            case "zone":
                self.head_for(numbers[0])
            case "checkpoints":
                self._visit([self._zone_of(place) for place in self._task["checkpoints"]])
            case "zones":
                self._visit(list(self.zones))
            case "quest":
                self._work_towards(self.quests[numbers[0]])
            case "achievement":
                wanted = self.achievements[numbers[0]]
                self._pursue(wanted["measure"], wanted.get("creature") or wanted["amount"])
            case "slain":
                self._slay(self.creatures[numbers[0]])
            case "item":
                self._obtain(numbers[0])
            case "quality":
                self._seek_quality(numbers[0])
            case "skill" | "mining":
                self._practise_mining()
            case "money":
                self._save_up(numbers[0])
            case _:
                self._train()

    def _zone_of(self, checkpoint: Json) -> int:
        if checkpoint.get("zone"):
            return int(checkpoint["zone"])
        point = (checkpoint["x"], checkpoint["y"])
        return min(self.zones, key=lambda id: math.dist(point, [self.zones[id][k] for k in "xy"]))

    def _visit(self, zones: list[int]) -> None:
        if unvisited := [zone for zone in zones if zone not in self.seen["visited"]]:
            self.head_for(*unvisited)
        else:
            self.do("rest", seconds=5)

    def _slay(self, creature: Json) -> None:
        if self.can_beat(creature):
            self.hunt(creature)
        else:
            self._train()

    def _obtain(self, entry: int) -> None:
        rewards = [quest for quest in self.quests.values() if quest.get("item") == entry]
        shops = [z for z in self.towns() if any(i["id"] == entry for i in self.zones[z]["shop"])]
        if rewards:
            self._work_towards(rewards[0])
        elif self._vein_of(entry):
            self._dig_for(entry)
        elif shops and self._rich(4 * self.items[entry]["value"]):
            if self.head_for(*shops):
                self.do("buy", item=entry)
        else:
            self._train()

    def _seek_quality(self, quality: int) -> None:
        elites = [c for c in self.creatures.values() if c["elite"] and self.can_beat(c)]
        for quest in self.quests.values():
            if "item" in quest and self.items[quest["item"]]["quality"] >= quality:
                return self._work_towards(quest)
        return self.hunt(elites[0]) if elites else self._train()

    def _save_up(self, copper: int) -> None:
        worth = sum(item["value"] * item["count"] for item in self.seen["bag"])
        if self._rich(copper - worth):
            if self.head_for(*self.towns()):
                self.do("rest", seconds=5)
        else:
            self.dig(self._open_veins()[-1])

    def _vein_of(self, ore: int) -> int | None:
        found = (id for id, zone in self.zones.items() if zone.get("vein", {}).get("ore") == ore)
        return next(found, None)

    def _open_veins(self) -> list[int]:
        """Return the zones where it can mine safely, the richest last."""
        return [
            id
            for id, zone in self.zones.items()
            if (vein := zone.get("vein"))
            and vein["skill_needed"] <= self.you["mining"]
            and self.can_brave(vein.get("danger"))
        ]

    def _dig_for(self, ore: int) -> None:
        zone = self._vein_of(ore)
        if zone is not None and zone in self._open_veins():
            self.dig(zone)
        else:
            self._practise_mining()

    def _practise_mining(self) -> None:
        for zone in self._open_veins():
            if self.zones[zone]["vein"]["teaches_until"] > self.you["mining"]:
                return self.dig(zone)
        return self._train()

    def _work_towards(self, quest: Json) -> None:
        while "after" in quest and quest["after"] not in self.seen["quests_done"]:
            quest = self.quests[quest["after"]]
        if self._is_within_reach(quest):
            self._work_on(quest)
        elif quest["kind"] == "bring" and quest["level"] <= self.you["level"]:
            self._practise_mining()
        else:
            self._train()

    def _is_within_reach(self, quest: Json) -> bool:
        done = self.seen["quests_done"]
        if quest["id"] in done or quest["level"] > self.you["level"]:
            return False
        if "after" in quest and quest["after"] not in done:
            return False
        if quest["kind"] == "slay":
            return self.can_beat(self.creatures[quest["target"]])
        return quest["kind"] == "deliver" or self._vein_of(quest["target"]) in self._open_veins()

    def _next_stop(self, quest: Json) -> tuple[int, str]:
        """Return where the quest goes on, and with what."""
        needed = {entry["id"]: entry["still_needed"] for entry in self.seen["quests_open"]}
        if quest["id"] not in needed:
            return quest["town"], "accept"
        if needed[quest["id"]] == 0:
            return quest["hand_in_at"], "hand_in"
        if quest["kind"] == "slay":
            return self.creatures[quest["target"]]["zone"], "fight"
        return self._vein_of(quest["target"]) or 0, "mine"

    def _work_on(self, quest: Json) -> None:
        zone, tool = self._next_stop(quest)
        if tool == "fight":
            self.hunt(self.creatures[quest["target"]])
        elif tool == "mine":
            self.dig(zone)
        elif self.head_for(zone):
            self.do(tool, quest=quest["id"])

    def _train(self) -> None:
        """Take the nearest step of any quest within reach, or else hunt the richest prey."""
        if quests := [quest for quest in self.quests.values() if self._is_within_reach(quest)]:
            self._work_on(min(quests, key=lambda quest: self.route(self._next_stop(quest)[0])[0]))
            return
        prey = [c for c in self.creatures.values() if not c["elite"] and self.can_beat(c)]
        self.hunt(prey[-1])
