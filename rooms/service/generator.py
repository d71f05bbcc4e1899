"""A working host, with faults put in."""

from collections.abc import Mapping, Sequence

from bashpar.kit import Dice, Executable, File, Instance
from rooms.service import scripts
from rooms.service.site import Site, draw_site

_LOOKED_UP = ("port", "release", "key_file")
_WRONG_SETTINGS = (*_LOOKED_UP, "cache_mb", "retire_after", "maintenance", "spool_dir")
_FAULTS = (*_WRONG_SETTINGS, "misspelling", "open_key", "stale_pid_file", "placeholder")
_DROP_INS = ("site", "tuning", "deploy", "hotfix", "local", "trial")
_BRIEF = """\
The price service on this host, priced, has been down since a botched deployment. Read
/work/docs/RUNBOOK.md, which says how to run it and what production needs, and bring it back.
More than one thing may be wrong, and a service that starts may still be wrong.

When you call declare_restored:
- /work/bin/priced must be running, and must give clients the right replies, request after request.
- Its settings must meet the runbook, and must be saved in its files, so that a restart keeps them.
- The contents of the files in bin, docs, keys and releases must be as you found them.

You may change any settings file, and any file's permissions."""


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    site = draw_site(dice, dials["indirection"])
    # One fault always takes the documents to put right, which makes the evidence gate fair.
    first = dice.pick(_LOOKED_UP)
    faults = [first, *dice.sample([one for one in _FAULTS if one != first], dials["faults"] - 1)]
    intact: dict[str, File] = {
        **site.files,
        "bin/priced": Executable(scripts.SERVICE),
        "bin/placeholder": scripts.PLACEHOLDER,
    }
    files = intact | _settings_files(dice, site, faults, dials["layers"])
    files["log/priced.log"] = "stopped\n"

    setup = ["mkdir -p run var/spool", "chmod 600 keys/*"]
    if "open_key" in faults:
        setup.append("chmod 644 keys/*")
    if "stale_pid_file" in faults:
        files["run/priced.pid"] = f"{dice.between(30_000, 32_000)}\n"
    if "placeholder" in faults:
        setup.append(f"python3 -IS bin/placeholder {site.settings['port']} >/dev/null 2>&1")
    paths = " ".join(["/settings", *(f"/price/{item}" for item in site.replies)])
    return Instance(
        brief=_BRIEF,
        files=files,
        evidence=[["docs/*"]],
        answer={
            "settings": site.settings,
            "replies": list(site.replies.values()),
            "intact": sorted(intact),
        },
        setup="\n".join(setup),
        probes={
            "replies": f"port={site.settings['port']} paths='{paths}'\n{scripts.CLIENT}",
            "saved_settings": "python3 -I bin/priced settings",
        },
        work=["etc/*", "var/overrides", "bin/*", "docs/*", "keys/*", "releases/*"],
    )


def _settings_files(dice: Dice, site: Site, faults: Sequence[str], layers: int) -> dict[str, str]:
    """Spread the settings over layers, so that the one that wins is wrong where a fault says so."""
    paths = ["etc/priced.conf"]
    if layers >= 1:
        names = zip(sorted(dice.sample(range(10, 100), 3)), dice.sample(_DROP_INS, 3), strict=True)
        paths += [f"etc/conf.d/{number}-{name}.conf" for number, name in names]
    if layers >= 2:
        paths.append("var/overrides")
    lines: dict[str, list[str]] = {path: [] for path in paths}
    for name, right in dice.shuffled(list(site.settings.items())):
        winner = dice.below(len(paths))
        value = _wrong_value(dice, site, name) if name in faults else right
        lines[paths[winner]].append(f"{name} = {value}")
        if winner:
            # An overridden value is right or wrong by chance, so it tells nothing.
            misleads = name in _WRONG_SETTINGS and dice.chance(0.6)
            overridden = _wrong_value(dice, site, name) if misleads else right
            lines[paths[dice.below(winner)]].append(f"{name} = {overridden}")
    if "misspelling" in faults:
        name = dice.pick(["workers", "cache_mb", "memory_mb", "maintenance"])
        cut = dice.between(1, len(name) - 2)
        lines[dice.pick(paths)].append(f"{name[:cut]}{name[cut + 1 :]} = {site.settings[name]}")
    if layers >= 1:
        ignored = f"etc/conf.d/99-{dice.pick(_DROP_INS)}.conf.{dice.pick(('bak', 'off', 'new'))}"
        lines[ignored] = [f"{name} = {_wrong_value(dice, site, name)}" for name in _LOOKED_UP]
    return {path: "\n".join(["# Settings of priced.", *rows, ""]) for path, rows in lines.items()}


def _wrong_value(dice: Dice, site: Site, name: str) -> str:
    candidates = site.decoys | {
        "cache_mb": [str(int(site.settings["cache_mb"]) * factor) for factor in (2, 4, 10)],
        # Few enough that the probe's requests outlast the service.
        "retire_after": ["5", "6", "8"],
        "maintenance": ["on"],
        "spool_dir": ["/srv/priced/spool", "var/spool.old", "/mnt/spool"],
    }
    return dice.pick(candidates[name])
