import random

import pytest
from rapidfuzz.distance import Indel

from bashpar import similarity


@pytest.mark.parametrize("near", [None, 0, 2])
def test_long_attempts_are_compared_outside_the_server(near, monkeypatch):
    dice = random.Random(near or 0)
    text, *others = ("".join(dice.choices("abcdefgh", k=20_000)) for _ in range(4))
    if near is not None:
        others[near] = text[:-900] + "x" * 900
    cutoffs, distance = [], Indel.distance

    def watched(*pair, score_cutoff):
        cutoffs.append(score_cutoff)
        return distance(*pair, score_cutoff=score_cutoff)

    monkeypatch.setattr(Indel, "distance", watched)
    assert similarity.first_within(text, [(other, 1800) for other in others]) == near
    assert cutoffs == [500]
