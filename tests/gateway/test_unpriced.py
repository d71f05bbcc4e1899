"""A model that may cost money and has no price is refused before its run opens."""

import pytest

from bashpar.agents.gateway.providers import Providers
from bashpar.errors import ConflictError

PAID = {"base_url": "https://models.example/v1", "key_file": "key"}


def check(home, model, **provider):
    listed = {"anthropic": {"apis": ["messages"], "models": [model], **provider}}
    return Providers(providers=listed).require_prices(model, home, holdout=False)


@pytest.mark.parametrize(
    "remedy",
    [
        {"model": "claude-sonnet-4-5"},
        {"allow_unpriced": True},
        {"key_file": None},
        {"base_url": "http://127.0.0.1:8080/v1"},
    ],
    ids=["priced", "allowed", "without a key", "local"],
)
def test_only_a_paid_model_without_a_price_is_refused(tmp_path, remedy):
    unpriced = PAID | {"model": "brand-new"}
    with pytest.raises(ConflictError, match="anthropic has no known price for brand-new"):
        check(tmp_path, **unpriced)
    check(tmp_path, **unpriced | remedy)
