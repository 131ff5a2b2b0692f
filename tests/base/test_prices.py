from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from hypothesis import given
from hypothesis import strategies as st

from watchbill.base.errors import WatchbillError
from watchbill.base.home import default_config
from watchbill.base.prices import cost_usd, price_list
from watchbill.base.tokens import Tokens

MODELS = ["claude-sonnet-4-5", "claude-opus-4-6", "gpt-5.5", "gpt-5.3-codex", "gemini-2.5-pro"]
counts = st.integers(0, 300_000)


def own_prices(text):
    default_config().mkdir(exist_ok=True)
    (default_config() / "prices.yaml").write_text(text)


@given(st.sampled_from(MODELS), st.builds(Tokens, counts, counts, counts, counts), st.integers(1, 12))
def test_agrees_with_the_table_in_every_tier_and_period(model, tokens, month):
    when, prompt = datetime(2026, month, 1, tzinfo=UTC), tokens.total - tokens.output
    usage = Usage(
        input_tokens=prompt,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    expected = calc_price(usage, model, genai_request_timestamp=when).total_price
    assert price_list().rate(model, None, prompt, when.timestamp()).cost(tokens) == pytest.approx(float(expected))


def test_an_unknown_or_local_model_has_no_price():
    assert cost_usd("no-such-model", Tokens(1000, 1000)) is None
    assert cost_usd("gpt-oss-20b", Tokens(1000, 1000), "ollama") is None


def test_a_proxy_sells_at_the_makers_price():
    assert cost_usd("anthropic/claude-sonnet-4-5", Tokens(1000, 1000), "my-proxy") == pytest.approx(0.018)


def test_own_prices_win_and_may_have_patterns_and_tiers():
    own_prices(
        "claude-sonnet-4-5: {input: 1, output: 2}\n"
        "Smol*:\n- {input: 1, output: 1, cache_read: 0}\n- {input: 10, output: 10, above: 5000}\n"
    )
    assert cost_usd("claude-sonnet-4-5", Tokens(1000, 1000, 1000)) == pytest.approx(0.004)
    assert cost_usd("smollm2", Tokens(1000, 0, 1000), "fleet") == pytest.approx(0.001)
    assert cost_usd("smollm2", Tokens(6000), "fleet") == pytest.approx(0.06)


@pytest.mark.parametrize("price", ["{input: -1, output: 1}", "{input: 1}", "{input: 1, output: 1, cach: 2}", "3"])
def test_a_wrong_price_names_its_line(price):
    own_prices(f"a: {{input: 1, output: 1}}\nb: {price}\n")
    with pytest.raises(WatchbillError, match=r"prices\.yaml:2: the price of b"):
        cost_usd("a", Tokens(1))
