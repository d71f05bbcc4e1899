"""Seasons of world tasks for tests."""

import secrets

import tomlkit

from bashpar.rules.samples import Sample


def freeze_tasks(league, **tasks):
    """Freeze a season of these task tables, and return its name."""
    name, files = f"worlds-{secrets.token_hex(4)}", {}
    for task, table in tasks.items():
        files[task] = f"{name}-{task}.toml"
        defaults = {"title": task, "time_limit_seconds": 36_000}
        (league.home / files[task]).write_text(tomlkit.dumps(defaults | table))
    return league.freeze(name, courses={}, tasks=files)


def samples_of(league, run):
    return [entry.data(Sample) for entry in league.ledger(run) if entry.header.kind == "sample"]
