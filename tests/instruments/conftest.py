import pytest

from tests.support.backends import QUICKEST
from tests.support.gauge import COURSES
from tests.support.league import League


@pytest.fixture(scope="package")
def lab(tmp_path_factory):
    with League.embedded(tmp_path_factory.mktemp("lab"), sandbox=QUICKEST) as league:
        league.freeze(courses=COURSES)
        yield league
