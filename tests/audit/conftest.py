from dataclasses import replace

import pytest

from bashpar.formats.courses import regrade
from bashpar.formats.courses.programs import run_program
from bashpar.kit import Node
from bashpar.offline_audit import own_referees
from bashpar.settings import Settings
from tests.support.backends import QUICKEST
from tests.support.bundles import bundle_of, play_untidily


@pytest.fixture(scope="session")
async def referees():
    """An auditor's own sandboxes, on bubblewrap."""
    async with own_referees(Settings(sandbox=QUICKEST)) as referees:
        yield referees()


@pytest.fixture(scope="session")
def signer(quick_league):
    return quick_league.service.signer


@pytest.fixture(scope="session")
def played(quick_league):
    return play_untidily(quick_league.entrant().open_run("main", "ranked", season="tiny"))


@pytest.fixture(scope="session")
def bundle(quick_league, played):
    return bundle_of(quick_league.admin, played)


@pytest.fixture
def marked_reruns(monkeypatch):
    """Leave /tmp/again where a program is re-run, so that it can be flaky on cue."""

    async def marked(sandboxes, spec, headroom, job, **options):
        job = replace(job, program=job.program | {"/tmp/again": Node("file", 0o644, b"")})
        return await run_program(sandboxes, spec, headroom, job, **options)

    monkeypatch.setattr(regrade, "run_program", marked)
