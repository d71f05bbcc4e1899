import pytest

from bashpar.kit import Dice, Node, Probe, Process, Snapshot, Submission
from bashpar.kit.instance import file_bytes
from referees.service import judge
from rooms.service.site import draw_site
from tests.support.room_folder import RoomFolder

SERVICE = Process(9, 1, "running", ["python3", "bin/priced", "start"], original=False)
NUMBERS = ("port", "workers", "cache_mb", "memory_mb", "retire_after")


@pytest.fixture
def instance(tmp_path):
    return RoomFolder("service", tmp_path).instance


def verdict_on(instance, *, settings=(), saved=None, replies=None, processes=(SERVICE,), files=()):
    """Judge a restored service, but for what is given."""
    values = instance.answer["settings"] | dict(settings)
    live = " ".join(f"{name}={values[name]}" for name in NUMBERS)
    probes = {
        "replies": Probe(0, "\n".join([live, *(replies or instance.answer["replies"])])),
        "saved_settings": Probe(0, saved or live),
    }
    contents = instance.files | dict(files)
    nodes = {path: Node("file", 0o600, file_bytes(file)) for path, file in contents.items()}
    return judge(instance, Submission({}, Snapshot(nodes, processes, probes, [])))


def test_a_restored_service_clears_and_may_have_more_than_the_least(instance):
    assert verdict_on(instance).outcome == "cleared"
    assert verdict_on(instance, settings={"cache_mb": 200}).outcome == "cleared"


@pytest.mark.parametrize(
    ("state", "hint"),
    [
        ({"settings": {"memory_mb": 9999}}, "what production needs"),
        ({"settings": {"workers": 1}}, "what production needs"),
        ({"settings": {"retire_after": 9999}}, "what production needs"),
        ({"settings": {"workers": "many"}}, "what production needs"),
        ({"saved": "port=1"}, "aren't those in its files"),
        ({"replies": ["anvil 1 0", *["no answer"] * 9]}, "and then stopped"),
        ({"replies": ["anvil 1 0"] * 10}, "reject the replies"),
        ({"processes": []}, "No process"),
        ({"files": {"bin/priced": "print('ok')"}}, "bin/priced had to stay"),
    ],
)
def test_a_service_that_falls_short_is_told_how(instance, state, hint):
    verdict = verdict_on(instance, **state)
    assert verdict.outcome == "failed"
    assert hint in verdict.feedback


@pytest.mark.parametrize("indirection", [0, 1, 2])
def test_the_documents_settle_every_setting(tmp_path, indirection):
    for seed in range(10):
        room = RoomFolder("service", tmp_path / str(seed), seed, indirection=indirection)
        needed = room.work(lambda brief, step, solver=room.solver: solver.needed_settings())
        assert needed == room.instance.answer["settings"]


@pytest.mark.parametrize("indirection", [1, 2])
def test_the_right_release_and_key_have_no_fixed_place_in_their_lists(indirection):
    releases, keys = set(), set()
    for seed in range(20):
        site = draw_site(Dice(seed), indirection)
        key = site.settings["key_file"].removeprefix("keys/").removesuffix(".key")
        releases.add(site.files["docs/releases.txt"].split().index(site.settings["release"]))
        keys.add(site.files["docs/keys.txt"].split().index(key))
    assert len(releases) > 1
    assert len(keys) > 1
