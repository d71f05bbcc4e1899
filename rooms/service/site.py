"""The host as it should be: its releases, keys and port, and the documents that say so."""

import hashlib
from dataclasses import dataclass

from bashpar.kit import Dice

_ITEMS = (
    "anvil",
    "bolt",
    "cable",
    "drill",
    "easel",
    "funnel",
    "gauge",
    "hinge",
    "ladder",
    "mallet",
)
_ZONES = ("north", "south", "east", "west")
_RUNBOOK = """\
# Runbook: priced

priced tells clients the price of an item, and signs its reply: `GET /price/ITEM` over HTTP on
127.0.0.1. `GET /settings` shows the settings that the running service was started with.

    bin/priced start       start it in the background; errors go to log/priced.log
    bin/priced stop
    bin/priced settings    print the settings that a start would use

Settings are `name = value` lines, read only at the start. They come from etc/priced.conf, then from
etc/conf.d/*.conf in order of name, then from var/overrides. The last one read wins.

## What production needs

- port: {port}
- release: {release}
- key_file: {key} The service refuses a key that other users can read.
- workers: at least {workers}.
- cache_mb: at least {cache_mb}. Each worker has a cache of this size.
- memory_mb: exactly {memory_mb}, which is this host's share. The caches must fit in it.
- retire_after: the service exits after this many requests, or never if it is 0. Nothing on this
  host restarts it, so it must never exit.
- maintenance: off.
- spool_dir: any folder that exists.

During an outage someone may start bin/placeholder on the port. End it when the service is ready.
"""
_RULES = {
    "port": "the one that docs/ports.txt last assigned to priced in this host's zone, {zone}.",
    "release": "the last one in docs/releases.txt that is approved, and whose\n"
    "  releases/NAME/prices.csv has the SHA-256 listed there.",
    "key": "keys/NAME.key, for the last key that docs/keys.txt issues and doesn't revoke.\n ",
}


@dataclass(frozen=True)
class Site:
    files: dict[str, str]
    """Everything here must stay intact."""
    settings: dict[str, str]
    """Settings that would work. Those for workers and cache_mb are the least allowed."""
    decoys: dict[str, list[str]]
    """Plausible wrong values of port, release and key_file."""
    replies: dict[str, str]
    """What a client must get for each item."""


def draw_site(dice: Dice, indirection: int) -> Site:
    zone, other_zone = dice.sample(_ZONES, 2)
    # Below the range from which Linux takes the ports of outgoing connections.
    port, *ports = (str(2000 + 70 * slot + dice.below(70)) for slot in dice.sample(range(100), 4))
    releases = [f"r{number}" for number in sorted(dice.sample(range(100, 1000), 7))]
    keys = [f"k-{dice.hex(6)}" for _ in range(6)]
    # Tempting but wrong candidates follow the right one. Their number varies, or its place in the
    # list could be learnt.
    release = releases[-1 - dice.between(indirection, indirection + 2)]
    key = keys[-1 - dice.between(1 if indirection == 2 else 0, indirection + 1)]
    prices = {name: {item: dice.between(100, 9999) for item in _ITEMS} for name in releases}
    secrets = {name: dice.hex(32) for name in keys}
    workers, cache_mb = dice.between(2, 6), 16 * dice.between(2, 8)
    limits = {"workers": workers, "cache_mb": cache_mb, "memory_mb": workers * (cache_mb + 8)}

    files = {f"keys/{name}.key": secret + "\n" for name, secret in secrets.items()}
    for name, table in prices.items():
        files[f"releases/{name}/prices.csv"] = "".join(f"{i},{p}\n" for i, p in table.items())
    wanted = {"port": f"{port}.", "release": f"{release}.", "key": f"keys/{key}.key."}
    if indirection:
        wanted = {name: rule.format(zone=zone) for name, rule in _RULES.items()}
        assigned = [f"priced {other_zone} {ports[0]}", f"stockd {zone} {ports[1]}"]
        assigned = dice.shuffled([*assigned, f"priced {zone} {port}"])
        if indirection == 2:
            assigned.insert(0, f"priced {zone} {ports[2]}")
        files["docs/ports.txt"] = _table("service zone port", assigned)
        files["docs/releases.txt"] = _release_list(dice, files, releases, release, indirection)
        files["docs/keys.txt"] = _key_list(dice, keys, key)
    files["docs/RUNBOOK.md"] = _RUNBOOK.format(**wanted, **limits)

    return Site(
        files=files,
        settings={
            "port": port,
            "release": release,
            "key_file": f"keys/{key}.key",
            **{name: str(value) for name, value in limits.items()},
            "retire_after": "0",
            "maintenance": "off",
            "spool_dir": "var/spool",
        },
        decoys={
            "port": ports,
            "release": [name for name in releases if name != release],
            "key_file": [f"keys/{name}.key" for name in keys if name != key],
        },
        replies={
            item: f"{item} {price} {_sha256(f'{secrets[key]}:{item}:{price}')[:16]}"
            for item, price in prices[release].items()
        },
    )


def _release_list(
    dice: Dice, files: dict[str, str], releases: list[str], right: str, indirection: int
) -> str:
    later = dice.shuffled(releases[releases.index(right) + 1 :])
    pending = dice.between(1, len(later) - 1) if indirection == 2 else len(later)
    unapproved, damaged = later[:pending], later[pending:]
    rows = []
    for name in releases:
        checksum = (
            dice.hex(64) if name in damaged else _sha256(files[f"releases/{name}/prices.csv"])
        )
        rows.append(f"{name} {'pending' if name in unapproved else 'approved'} {checksum}")
    return _table("release status sha256", rows)


def _key_list(dice: Dice, keys: list[str], right: str) -> str:
    revoked = dice.shuffled([keys[0], *keys[keys.index(right) + 1 :]])
    return _table(
        "event key", [f"issue {name}" for name in keys] + [f"revoke {n}" for n in revoked]
    )


def _table(columns: str, rows: list[str]) -> str:
    return "\n".join([f"# {columns} (oldest first)", *rows, ""])


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
