"""A game server's two databases, written the way that the server writes them."""

import itertools

import sqlalchemy as sql

from bashpar.formats.worlds.judge import schema
from bashpar.formats.worlds.judge.reader import Reader

RAG, SWORD, EPIC, LEGENDARY, HEIRLOOM, BAG = 10, 20, 40, 50, 70, 80
QUALITIES = {RAG: 0, SWORD: 2, EPIC: 4, LEGENDARY: 5, HEIRLOOM: 7, BAG: 1}
POINTS = {6: 10, 628: 10, 2144: 50}
# Levels 1 to 9 cost what they do in the game; the rest are flat, to keep sums easy to check.
LEVEL_COSTS = [400, 900, 1400, 2100, 2800, 3600, 4500, 5400, 6500] + [10_000] * 70


class Realm:
    def __init__(self, characters_url, world_url):
        self.characters_url, self.world_url = characters_url, world_url
        self.engine = sql.create_engine(characters_url)
        self._guids = itertools.count(1)
        schema.CHARACTERS_DATABASE.create_all(self.engine)
        with sql.create_engine(world_url, poolclass=sql.NullPool).begin() as world:
            schema.WORLD_DATABASE.create_all(world)
            items = [{"entry": entry, "Quality": quality} for entry, quality in QUALITIES.items()]
            levels = [{"Level": n, "Experience": cost} for n, cost in enumerate(LEVEL_COSTS, 1)]
            world.execute(schema.item_template.insert(), items)
            world.execute(schema.player_xp_for_level.insert(), levels)

    def reader(self, points=POINTS):
        return Reader(self.characters_url, self.world_url, points)

    def execute(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                connection.execute(statement)

    def insert(self, table, **row):
        self.execute(table.insert().values(row))

    def create(self, **columns):
        """Add a living level 1 character and return its guid."""
        guid = next(self._guids)
        row = {"guid": guid, "name": "Someone", "level": 1, "health": 50, "zone": 12, "online": 1}
        self.insert(schema.characters, **row | columns)
        return guid

    def save(self, guid, **columns):
        self.execute(schema.characters.update().filter_by(guid=guid).values(columns))

    def hand_in(self, guid, *quests, active=1):
        rows = [{"guid": guid, "quest": quest, "active": active} for quest in quests]
        self.execute(schema.character_queststatus_rewarded.insert().values(rows))

    def earn(self, guid, *achievements):
        rows = [{"guid": guid, "achievement": achievement} for achievement in achievements]
        self.execute(schema.character_achievement.insert().values(rows))

    def train(self, guid, skill, value):
        self._replace(schema.character_skills, {"guid": guid, "skill": skill}, value=value, max=450)

    def count_deaths(self, guid, deaths, criteria=111):
        key = {"guid": guid, "criteria": criteria}
        self._replace(schema.character_achievement_progress, key, counter=deaths)

    def mail(self, guid, entry):
        """Make an item that the character owns but has not taken, and return the item's guid."""
        item = next(self._guids)
        self.insert(schema.item_instance, guid=item, itemEntry=entry, owner_guid=guid)
        return item

    def take(self, guid, item, bag=0, slot=23):
        self.insert(schema.character_inventory, guid=guid, item=item, bag=bag, slot=slot)
        return item

    def give(self, guid, entry, bag=0, slot=23):
        return self.take(guid, self.mail(guid, entry), bag, slot)

    def _replace(self, table, key, **values):
        self.execute(table.delete().filter_by(**key), table.insert().values(key | values))
