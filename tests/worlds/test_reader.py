import itertools
import threading

import pytest
import sqlalchemy as sql

from bashpar.errors import ConflictError, InvalidError, NotFoundError
from bashpar.formats.worlds.judge import schema
from bashpar.formats.worlds.judge.reader import Reader, Subject, WorldDatabaseAwayError
from bashpar.rules.samples import Sample, Watch
from bashpar.rules.world_result import Checkpoint, Tally, WorldRules
from tests.support.realm import BAG, EPIC, HEIRLOOM, LEGENDARY, RAG, SWORD, Realm
from tests.support.services import free_port


@pytest.fixture(scope="module")
def mariadb_realm(mariadb_server):
    realm = Realm(mariadb_server.new_database(), mariadb_server.new_database())
    yield realm
    realm.engine.dispose()


@pytest.fixture(scope="module")
def sqlite_realm(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('realm') / 'wörld #1.db'}"
    realm = Realm(url, url)
    yield realm
    realm.engine.dispose()


@pytest.fixture(params=["mariadb", "sqlite"])
def realm(request):
    return request.getfixturevalue(f"{request.param}_realm")


@pytest.fixture
def reader(realm):
    with realm.reader() as reader:
        yield reader


class Run:
    """One character under the judge's eye."""

    def __init__(self, reader, guid, goal, **rules):
        self.reader, self.guid, self.seconds = reader, guid, 0
        self.rules = WorldRules(goal, 3600, **rules)
        self.tally = Tally(self.rules, self._read())

    def _read(self):
        return self.reader.sample({self.guid: Subject(self.seconds, self.rules.watch)})[self.guid]

    def sample(self):
        self.seconds += 15
        return self.tally.add(self._read())


def look(reader, guid):
    return reader.sample({guid: Subject(0)})[guid]


def saves(**columns):
    return lambda realm, guid: realm.save(guid, **columns)


def does(action, *args, **options):
    return lambda realm, guid: getattr(realm, action)(guid, *args, **options)


CHECKPOINTS = (Checkpoint("city", zone=1519), Checkpoint("well", map=1, x=-8913, y=554, radius=5))

# Each goal, some near misses, and the step that then meets it.
GOALS = {
    "zone:1657": ([saves(zone=1656, map=1657)], saves(zone=1657)),
    "checkpoints": (
        [saves(map=0, position_x=-8913.2, position_y=554.6), saves(map=1)],
        saves(zone=1519, position_x=0),
    ),
    "quest:783": ([does("hand_in", 782)], does("hand_in", 783)),
    "achievement:628": ([does("earn", 6)], does("earn", 628)),
    "level:10": ([saves(level=9, xp=6499)], saves(level=11, xp=0)),
    "quests:3": ([does("hand_in", 1, 2), does("hand_in", 3, active=0)], does("hand_in", 4)),
    "achpoints:60": ([does("earn", 2144, 9999)], does("earn", 6)),
    f"item:{SWORD}": ([does("give", RAG), does("mail", SWORD)], does("give", SWORD, slot=15)),
    "quality:4": (
        [does("give", SWORD), does("give", HEIRLOOM, slot=24), does("mail", EPIC)],
        does("give", LEGENDARY, slot=25),
    ),
    "quality:7": ([does("give", LEGENDARY)], does("give", HEIRLOOM, slot=24)),
    "skill:186:75": ([does("train", 186, 74), does("train", 185, 300)], does("train", 186, 75)),
    "money:2147483646": ([saves(money=2147483645)], saves(money=2147483646)),
    "score:4000": ([saves(level=2, xp=599)], saves(xp=600)),
}


@pytest.mark.parametrize("goal", GOALS)
def test_goal_is_not_met_by_a_near_miss_or_a_neighbour_and_then_is_met(realm, reader, goal):
    misses, hit = GOALS[goal]
    guid, neighbour = realm.create(), realm.create()
    run = Run(reader, guid, goal, checkpoints=CHECKPOINTS)
    hit(realm, neighbour)
    for miss in misses:
        miss(realm, guid)
        assert run.sample() is None
    assert not run.tally.result().met
    hit(realm, guid)
    assert run.sample() == "met"
    assert run.tally.result().met_seconds == 15 * (len(misses) + 1)


def test_an_inactive_quest_is_not_completed(realm, reader):
    guid = realm.create()
    run = Run(reader, guid, "quest:783")
    realm.hand_in(guid, 783, active=0)
    assert run.sample() is None


def test_a_mailed_item_counts_once_it_is_taken_into_a_bag(realm, reader):
    guid = realm.create()
    bag, parcel = realm.give(guid, BAG, slot=19), realm.mail(guid, EPIC)
    run = Run(reader, guid, f"item:{EPIC}")
    assert run.sample() is None
    realm.take(guid, parcel, bag=bag, slot=0)
    assert run.sample() == "met"


def test_an_item_waiting_in_the_bank_makes_the_task_a_mistake(realm, reader):
    guid = realm.create()
    realm.give(guid, EPIC, slot=39)
    with pytest.raises(InvalidError, match="already meets the goal quality:4"):
        Run(reader, guid, "quality:4")


def test_items_of_no_known_kind_have_no_quality(realm, reader):
    guid = realm.create()
    realm.give(guid, 999_999)
    realm.give(guid, None, slot=24)
    assert look(reader, guid).qualities == ()


@pytest.mark.parametrize(
    ("level", "xp", "total"),
    [(1, 0, 0), (2, 5, 405), (10, 0, 27_600), (79, 9_999, 727_599), (80, 250, 727_850)],
)
def test_total_xp_comes_from_the_level_table(realm, reader, level, xp, total):
    assert look(reader, realm.create(level=level, xp=xp)).total_xp == total


def test_xp_is_counted_from_the_start_and_stops_at_the_level_cap(realm, reader):
    guid = realm.create(level=79, xp=9_000)
    run = Run(reader, guid, "score:999999")
    realm.save(guid, level=80, xp=250)
    assert [run.sample(), run.sample()] == [None, None]
    assert (run.tally.result().xp_earned, run.tally.result().level) == (1_250, 80)


@pytest.mark.parametrize(
    "death",
    [
        pytest.param(saves(health=0), id="unreleased"),
        pytest.param(saves(health=1, playerFlags=0x30), id="ghost"),
        pytest.param(lambda realm, guid: realm.insert(schema.corpse, guid=guid), id="corpse"),
        pytest.param(does("count_deaths", 4), id="died and revived between two samples"),
    ],
)
def test_every_sign_of_death_ends_a_hardcore_run(realm, reader, death):
    guid = realm.create()
    realm.count_deaths(guid, 3)
    run = Run(reader, guid, "score:999999", hardcore=True)
    realm.save(guid, xp=300, health=1, playerFlags=0x20)
    realm.count_deaths(guid, 9, criteria=112)
    assert run.sample() is None
    death(realm, guid)
    assert run.sample() == "died"
    assert (run.tally.result().xp_earned, run.tally.result().deaths) == (300, 1)


def test_a_server_that_saves_too_rarely_is_reported(realm, reader):
    guid = realm.create(logout_time=1_800_000_000)
    run = Run(reader, guid, "level:5")
    for _ in range(4):
        assert run.tally.result().warning is None
        run.sample()
    assert "PlayerSaveInterval = 15000" in run.tally.result().warning


def test_a_veteran_is_read_whole_and_its_sample_lists_only_what_is_watched(realm):
    guid = realm.create(position_x=-8913.23, zone=1519, logout_time=4_000_000_000)
    realm.hand_in(guid, *range(1, 3001))
    realm.earn(guid, *range(1, 1501))
    realm.train(guid, 65_535, 65_535)
    watch = Watch(quests=frozenset({3000, 3001}), skills=frozenset({65_535}))
    with realm.reader(points=dict.fromkeys(range(2000), 10)) as reader:
        assert reader.sample({guid: Subject(30, watch)})[guid] == Sample(
            30,
            zone=1519,
            x=-8913.2,
            saved_at=4_000_000_000,
            quest_count=3000,
            achievement_points=15_000,
            quests=(3000,),
            skills=((65_535, 65_535),),
        )


def test_many_characters_take_one_query_and_keep_their_own_clocks_and_watches(realm, reader):
    guids = [realm.create(money=n) for n in range(40)]
    realm.hand_in(guids[0], 7)
    realm.hand_in(guids[1], 7)
    subjects = {guid: Subject(n) for n, guid in enumerate(guids)}
    subjects |= {guids[0]: Subject(0, Watch(quests=frozenset({7}))), 999_999: Subject(0)}
    look(reader, guids[0])
    queries = []

    def record(_connection, _cursor, statement, *_):
        queries.append(statement)

    for database in reader._characters, reader._world:
        sql.event.listen(database.engine, "before_cursor_execute", record)
    samples = reader.sample(subjects)
    assert len(queries) == 1
    assert {guid: (s.money, s.play_seconds) for guid, s in samples.items()} == {
        guid: (n, n) for n, guid in enumerate(guids)
    }
    assert (samples[guids[0]].quests, samples[guids[1]].quests) == ((7,), ())
    assert reader.sample({}) == {}


def test_a_sample_never_sees_half_a_save(mariadb_realm):
    realm, guids = mariadb_realm, [mariadb_realm.create() for _ in range(20)]

    def play():
        for n in itertools.takewhile(lambda _: not enough.is_set(), itertools.count(1)):
            realm.execute(
                schema.characters.update().where(schema.characters.c.guid.in_(guids)).values(xp=n),
                schema.character_queststatus_rewarded.insert().values(
                    [{"guid": guid, "quest": n} for guid in guids]
                ),
            )

    server, enough, seen = threading.Thread(target=play), threading.Event(), set()
    server.start()
    try:
        with realm.reader() as reader:
            while len(seen) < 30:
                assert server.is_alive()
                samples = reader.sample(dict.fromkeys(guids, Subject(0))).values()
                moments = {n for sample in samples for n in (sample.total_xp, sample.quest_count)}
                assert len(moments) == 1
                seen |= moments
    finally:
        enough.set()
        server.join()


def test_the_readers_connection_cannot_write(realm, reader):
    guid = realm.create()
    with pytest.raises(Exception, match=r"READ ONLY|readonly"):
        reader._characters.read(schema.characters.update().values(money=1))
    assert look(reader, guid).money == 0


def test_characters_are_found_by_exact_name(realm, reader):
    guid = realm.create(name="Åsa")
    realm.create(name="Twin"), realm.create(name="Twin"), realm.create(name="")
    assert reader.find("Åsa") == guid
    for name in ("åsa", "", "' OR 1=1 --"):
        with pytest.raises(NotFoundError):
            reader.find(name)
    with pytest.raises(ConflictError, match="2 characters"):
        reader.find("Twin")


def test_a_run_outlives_a_database_that_is_briefly_away(mariadb_server, mariadb_realm):
    guid = mariadb_realm.create()
    with mariadb_realm.reader() as reader:
        run = Run(reader, guid, "level:2")
        mariadb_server.container.get_wrapped_container().stop(timeout=0)
        try:
            with pytest.raises(WorldDatabaseAwayError, match=r"characters database .* is away"):
                run.sample()
        finally:
            mariadb_server.restart()
            mariadb_realm.engine.dispose()
        mariadb_realm.save(guid, level=2)
        assert run.sample() == "met"


def test_a_user_with_only_select_grants_and_a_plain_url_can_judge(mariadb_server, mariadb_realm):
    guid = mariadb_realm.create(level=2)
    urls = [sql.make_url(mariadb_realm.characters_url), sql.make_url(mariadb_realm.world_url)]
    for url in urls:
        mariadb_server.execute(f"GRANT SELECT ON {url.database}.* TO judge IDENTIFIED BY 'pw'")
    with Reader(*(f"mysql://judge:pw@{u.host}:{u.port}/{u.database}" for u in urls)) as reader:
        assert look(reader, guid).total_xp == 400
        assert look(reader, guid).achievement_points is None


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"password": "not-the-password"}, InvalidError, "Access denied"),
        ({"database": "nowhere"}, InvalidError, "Unknown database"),
        ({"database": "mysql"}, InvalidError, "doesn't exist"),
        ({"port": None}, WorldDatabaseAwayError, "Can't connect"),
    ],
)
def test_mistakes_are_told_from_outages_and_keep_the_password(mariadb_realm, change, error, cause):
    url = sql.make_url(mariadb_realm.characters_url)
    url = url.set(**{key: value or free_port() for key, value in change.items()})
    with (
        Reader(url.render_as_string(hide_password=False), mariadb_realm.world_url) as reader,
        pytest.raises(error, match=cause) as raised,
    ):
        reader.find("Someone")
    assert url.password not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["", "sqlite://", "postgresql://u:secret@h/d", "mysql://u:secret@h:x"]
)
def test_a_bad_url_shows_the_right_shapes(url):
    with pytest.raises(InvalidError, match="mysql://USER") as raised:
        Reader(url, url)
    assert "secret" not in str(raised.value)


def test_a_missing_file_is_refused_and_not_created(tmp_path):
    url = f"sqlite:///{tmp_path}/missing.db"
    with Reader(url, url) as reader, pytest.raises(InvalidError, match=r"missing\.db"):
        reader.find("Someone")
    assert not list(tmp_path.iterdir())


AZEROTHCORE_TYPES = {
    "int unsigned": "guid account xp money playerFlags logout_time health quest date counter bag "
    "item itemEntry owner_guid count time entry Experience",
    "smallint unsigned": "map zone achievement criteria skill value max",
    "tinyint unsigned": "level online active slot Quality Level",
    "float": "position_x position_y position_z",
    "varchar": "name",
}


def test_the_tables_have_azerothcores_column_types(mariadb_realm):
    query = sql.text(
        "SELECT column_name, CONCAT(data_type, IF(column_type LIKE '%unsigned', ' unsigned', ''))"
        " FROM information_schema.columns WHERE table_schema IN (DATABASE(), :world)"
    )
    with mariadb_realm.engine.connect() as connection:
        rows = connection.execute(query, {"world": sql.make_url(mariadb_realm.world_url).database})
        assert set(map(tuple, rows)) == {
            (name, kind) for kind, names in AZEROTHCORE_TYPES.items() for name in names.split()
        }
