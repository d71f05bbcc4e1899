"""A season keeps its scorer. If a golden vector fails, the change belongs in a new version."""

import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.files import parse_toml
from bashpar.rules.attempts import Classifier
from bashpar.rules.entries import Opening
from bashpar.rules.ledger import verify_chain
from bashpar.rules.settings import NEWEST_SCORER, Rules
from bashpar.seasons.definition import SeasonFile
from bashpar.seasons.manifest import Manifest
from tests.formats.results import as_before
from tests.rules.golden import FOLDER, result_of

SEASON = 'name = "s"\n[courses.main]\nrooms = ["parser"]\n'
OLD = zipfile.Path(Path(__file__).parents[1] / "formats/first/bundle.zip")


@pytest.mark.parametrize("version", range(1, NEWEST_SCORER + 1))
def test_each_scorer_gives_its_golden_results(version):
    with gzip.open(FOLDER / f"{version}.jsonl.gz") as lines:
        cases = list(map(json.loads, lines))
    assert len(cases) > 300
    for case in cases:
        assert as_before(result_of(case), case["result"]) == case["result"], case


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("between", "found"), [(99, "tweak"), (100, "unique")])
def test_each_scorer_looks_100_attempts_back_for_a_tweak(version, between, found):
    classifier, answers = Classifier(Rules(scorer=version)), ["a" * 20, *range(between), "a" * 21]
    assert [classifier.add({"answer": each}) for each in answers][-1] == found


def second_class(scorer, first, second):
    classifier = Classifier(Rules(scorer=scorer))
    return [classifier.add({"answer": value}) for value in (first, second)][1]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("100", "100.0"),
        ("100", "1e2"),
        ("0", "-0.0"),
        ('[{"a": [3]}]', '[{"a": [3.00]}]'),
        ("10000000000000000", "1e16"),
        ("10000000000000000000000", "1e22"),
    ],
)
def test_a_number_spelled_anew_is_a_repeat_from_scorer_2_on(first, second):
    values = json.loads(first), json.loads(second)
    assert second_class(1, *values) != "identical"
    assert second_class(2, *values) == "identical"


@pytest.mark.parametrize("other", [True, "1", [1], 10**400, float("inf"), float("nan")], ids=type)
def test_only_an_equal_number_repeats_a_number(other):
    assert second_class(2, 1, other) != "identical"


@given(st.integers() | st.integers(-(10**30), 10**30), st.integers(-1, 1))
def test_numbers_are_identical_exactly_when_they_are_equal(number, step):
    for other in number + step, float(number + step):
        assert (second_class(2, number, other) == "identical") == (number == other)


@pytest.mark.parametrize("more", ["", "[rules]", "[rules]\ncap = 5"])
def test_a_new_season_gets_the_newest_scorer(more):
    assert parse_toml(SEASON + more, SeasonFile, origin="s").rules.scorer == NEWEST_SCORER


def test_a_season_file_cannot_pick_its_scorer():
    with pytest.raises(InvalidError, match="scorer: freezing pins the newest"):
        parse_toml(SEASON + "[rules]\nscorer = 1", SeasonFile, origin="s")


def test_an_old_opening_is_scorer_1_and_is_written_with_the_same_bytes():
    manifest = (OLD / "manifest.json").read_bytes()
    entry = next(verify_chain((OLD / "ledger.jsonl").read_bytes().splitlines()))
    opening = entry.data(Opening)
    assert opening.rules.scorer == Manifest.model_validate_json(manifest).rules.scorer == 1
    assert entry.payload.endswith(b'"data":%s}' % msgspec.json.encode(opening.stored(manifest)))


def test_a_later_scorer_is_refused_by_name_whatever_else_it_brings():
    manifest = json.loads((OLD / "manifest.json").read_bytes())
    manifest["rules"] |= {"scorer": NEWEST_SCORER + 1, "handicap": 3}
    refusal = f"pins scorer {NEWEST_SCORER + 1}, .* upgrade it"
    with pytest.raises(ValueError, match=refusal):
        Manifest.model_validate_json(json.dumps(manifest))
    with pytest.raises(ValueError, match=refusal):
        msgspec.convert(manifest["rules"], Rules)


def test_the_rules_import_no_heavy_library():
    code = "import sys, bashpar.rules; sys.exit('pydantic' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
