import json

import genai_prices
import pytest

from bashpar.agents.gateway.prices import Tariff, install_prices
from bashpar.errors import InvalidError
from bashpar.rules.usage import Usage
from tests.support.league import bashpar

LONG = {"input": 10, "output": 45, "cache_read": 1}
MODEL = {
    "cost": {
        "input": 4,
        "output": 30,
        "cache_read": 0.5,
        "context_over_200k": LONG,
        "tiers": [LONG | {"tier": {"type": "context", "size": 272_000}}],
    },
    "experimental": {"modes": {"fast": {"cost": {"input": 12, "output": 75}}}},
}
PRICE_LIST = json.dumps({"openai": {"id": "openai", "models": {"gpt-5.5": MODEL, "new": {}}}})


@pytest.mark.parametrize(
    ("input_tokens", "tier", "expected"),
    [(0, None, 4), (272_000, None, 4), (272_001, None, 10), (0, "priority", 12)],
)
def test_the_admins_list_comes_first(tmp_path, input_tokens, tier, expected):
    assert install_prices(tmp_path, PRICE_LIST, origin="test") == 1
    rates = Tariff(tmp_path, "openai", "gpt-5.5").rates(input_tokens, tier)
    assert rates.input == rates.cache_write == expected


@pytest.mark.parametrize(
    ("provider", "model", "tier"),
    [
        ("anthropic", "claude-opus-4-8", None),
        ("anthropic", "claude-opus-4-8", "fast"),
        ("openai", "gpt-5.5", None),
        ("openai", "gpt-6.1-sol", "priority"),
    ],
)
@pytest.mark.parametrize("cache_read", [5000, 500_000])
def test_the_fallback_agrees_with_its_library(tmp_path, provider, model, tier, cache_read):
    usage = Usage(input=1000, output=700, cache_read=cache_read, cache_write=300)
    theirs = genai_prices.Usage(
        input_tokens=usage.tokens - usage.output,
        output_tokens=700,
        cache_read_tokens=cache_read,
        cache_write_tokens=300,
    )
    context = tier and {"speed": tier, "service_tier": tier}
    expected = genai_prices.calc_price(theirs, model, provider_id=provider, price_context=context)
    rates = Tariff(tmp_path, provider, model).rates(usage.tokens - usage.output, tier)
    assert rates.cost_usd(usage) == pytest.approx(float(expected.total_price))
    assert rates.source.startswith("genai-prices ")


def test_hour_long_writes_cost_more(tmp_path):
    rates = Tariff(tmp_path, "anthropic", "claude-opus-4-8").rates(0)
    assert rates.cost_usd(Usage(cache_write=2_000_000), long_writes=1_000_000) == 6.25 + 10


def test_unknown_models_have_no_price(tmp_path):
    install_prices(tmp_path, PRICE_LIST, origin="test")
    assert Tariff(tmp_path, "openai", "new").rates(0) is None
    assert Tariff(tmp_path, "attic", "gpt-5.5").rates(0) is None


@pytest.mark.parametrize("text", ["<html>", "[]", "{}", PRICE_LIST.replace("30", "-30")])
def test_a_bad_list_leaves_the_old_one(tmp_path, text):
    install_prices(tmp_path, PRICE_LIST, origin="old")
    with pytest.raises(InvalidError, match="new"):
        install_prices(tmp_path, text, origin="new")
    assert (tmp_path / "api.json").read_text() == PRICE_LIST


def test_the_command_loads_a_file(tmp_path):
    (tmp_path / "new.json").write_text(PRICE_LIST)
    assert "Priced 1 model" in bashpar("prices", tmp_path / "new.json", home=tmp_path).stdout
    assert Tariff(tmp_path, "openai", "gpt-5.5").rates(0).input == 4
