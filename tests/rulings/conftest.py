import pytest

from bashpar.offline_audit import own_referees
from bashpar.settings import Settings
from tests.support.backends import QUICKEST


@pytest.fixture(scope="package")
async def referees():
    """An auditor's own sandboxes."""
    async with own_referees(Settings(sandbox=QUICKEST)) as referees:
        yield referees()
