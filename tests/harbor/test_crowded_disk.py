"""Rooms that each keep to their own limit can't fill the machine's disk together."""

from contextlib import nullcontext
from importlib import import_module

import pytest

from bashpar.content import shipped

MB = 1 << 20


def test_no_room_grows_on_a_disk_that_is_nearly_full(monkeypatch):
    monkeypatch.syspath_prepend(shipped() / "sandbox-images")
    root = import_module("wrapper.quota")
    disk, stops = {"free": 5000 * MB, "room": 0}, []
    monkeypatch.setattr(root, "_free", lambda: (disk["free"], 0))
    monkeypatch.setattr(root.Quota, "_measure", lambda _: disk["room"])
    quota = root.Quota(10_000, nullcontext(), stops.append, lambda: None)

    def write(by_room=0, by_others=0):
        disk["room"] += by_room * MB
        disk["free"] -= (by_room + by_others) * MB
        quota.check()

    write(by_room=500)
    write(by_others=3000)
    write(by_others=100)
    assert stops == []
    write(by_others=-3000)
    write(by_room=500)
    assert stops == []
    write(by_others=2500)
    write(by_room=50)
    assert "the machine's disk is nearly full" in stops[0]
    with pytest.raises(SystemExit, match="nearly full"):
        write(by_room=50)
