"""A turn's cost: from genai-prices or the catalog, and never a false zero."""

import pickle
import sys
from decimal import Decimal

import pytest
from genai_prices import Usage as Counts
from genai_prices import calc_price

import kotto
from kotto import Usage
from kotto._conversation.usage import spell_dollars
from kotto._providers import catalog
from kotto._providers.prices import Pricing
from support.asking import KEY, ask
from support.servers import Raw, Server, says

TURN = Usage(1000, 100, 1, cached_input_tokens=600, cache_write_tokens=300)


def cost(model, usage=TURN, server=""):
    return Pricing(model, server).apply(usage).cost


def write_catalog(text):
    catalog.user_path().parent.mkdir(parents=True, exist_ok=True)
    catalog.user_path().write_text(text)


def test_reads_and_writes_of_a_cache_have_their_own_rates():
    # 3, 0.30, 3.75 and 15 dollars for a million.
    assert cost("anthropic:claude-sonnet-4-5") == Decimal("0.003105")
    assert str(cost("anthropic:claude-sonnet-4-5", Usage(0, 2_000_000, 1))) == "30"


def test_each_turn_of_a_sum_is_priced_in_its_own_tier():
    pricing, big = Pricing("anthropic:claude-sonnet-4-5"), Usage(150_000, 0, 1)
    total = pickle.loads(pickle.dumps(pricing.apply(big) + pricing.apply(big)))
    assert total.cost == Decimal("0.9") < pricing.apply(big + big).cost


def test_the_default_of_each_hosted_provider_has_a_price_but_for_the_newest():
    hosted = [each for each in catalog.load().values() if each.access.base_url.startswith("https")]
    names = [f"{each.name}:{each.access.default}" for each in hosted]
    assert len(names) > 5
    assert {name for name in names if not cost(name)} <= {"anthropic:claude-sonnet-5-6"}


@pytest.mark.parametrize(
    ("model", "server", "seller"),
    [
        ("openai:gpt-4o", "https://acme.openai.azure.com", "azure"),
        ("openai:gpt-4o", "http://127.0.0.1:9", "openai"),
        ("compatible:mistral-large-latest", "https://api.mistral.ai", "mistral"),
        (
            "anthropic:us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "https://bedrock-runtime.us-east-1.amazonaws.com",
            "aws",
        ),
    ],
)
def test_the_server_says_whose_prices_hold(model, server, seller):
    counts = Counts(input_tokens=1000, output_tokens=100)
    listed = calc_price(counts, model.partition(":")[2], provider_id=seller).total_price
    assert cost(model, Usage(1000, 100, 1), server) == listed > 0


@pytest.mark.parametrize(
    ("model", "usage"),
    [
        ("openai:no-such-model", TURN),
        ("compatible:gpt-4o", TURN),
        ("my-openai:gpt-4o", TURN),
        ("ollama:qwen3", TURN),
        ("openrouter:openrouter/auto", TURN),
        ("a-model-object", TURN),
        ("openai:gpt-4o", Usage(turns=1)),
        ("openai:gpt-4o", Usage(5, None, 1)),
    ],
)
def test_what_is_not_known_is_none(model, usage):
    write_catalog('[my-openai]\nbase_url = "https://llm.example.com"')
    assert cost(model, usage) is None


def test_a_server_of_ones_own_does_not_load_the_table(monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    assert cost("compatible:gpt-4o", server="http://127.0.0.1:9") is None


def test_the_embedded_model_is_free():
    assert cost("local:any/model") == 0


def test_the_catalog_overrides_the_table():
    write_catalog("""
        [openai.models."gpt-4o"]
        price = { input = 1.1, output = 10, cached_input = 0.1 }
        [ollama]
        price = { input = 0, output = 0 }
    """)
    assert cost("openai:gpt-4o") == cost("openai:gpt-4o-2024-08-06") == Decimal("0.0015")
    assert cost("ollama:qwen3", Usage(turns=1)) == 0


def billed(model, body):
    with Server(Raw(body)) as server:
        return ask(server, model).usage.cost


def from_claude(**usage):
    return {"content": [{"type": "text", "text": "Hi"}], "usage": {"output_tokens": 0, **usage}}


def test_an_hour_long_cache_write_has_its_own_rate():
    parts = {"ephemeral_5m_input_tokens": 60_000, "ephemeral_1h_input_tokens": 40_000}
    body = from_claude(input_tokens=0, cache_creation_input_tokens=100_000, cache_creation=parts)
    # 3.75 and 6 dollars for a million.
    assert billed("anthropic:claude-sonnet-4-5", body) == Decimal("0.465")
    write_catalog("[anthropic]\nprice = { input = 1, output = 1, cache_write = 1.25 }")
    assert billed("anthropic:claude-sonnet-4-5", body) == Decimal("0.155")


def test_a_service_tier_or_a_speed_has_its_own_rates():
    said = {"type": "message", "content": [{"text": "Hi"}]}
    body = {"output": [said], "usage": {"input_tokens": 1000, "output_tokens": 0}}
    flex, usual, priority = (
        billed("openai:gpt-5.5", body | {"service_tier": tier})
        for tier in ("flex", "default", "priority")
    )
    assert flex < usual < priority
    standard, fast = (
        billed("anthropic:claude-opus-5", from_claude(input_tokens=1000, speed=speed))
        for speed in ("standard", "fast")
    )
    assert standard < fast


@pytest.mark.parametrize(("own_key", "expected"), [(False, Decimal("0.25")), (True, None)])
def test_what_openrouter_billed_is_the_cost(own_key, expected):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25, "is_byok": own_key}
    body = {"choices": [{"message": {"content": "Hi"}}], "usage": usage}
    assert billed("openrouter:a/b", body) == expected


@pytest.mark.parametrize(
    "budget", [lambda: kotto.token_budget(500), lambda: kotto.cost_budget(0.001)]
)
def test_a_billed_reply_that_is_of_no_use_counts_against_a_budget(budget):
    with Server(then=says("Once upon", stop="ceiling", usage=(10, 1000, 0, 0))) as server:
        using = [kotto.Config(model="openai:gpt-4o", base_url=server.url, api_key=KEY), budget()]
        with pytest.raises(kotto.OutputLimitError):
            kotto.gen(str, "Hi", using=using)
        with pytest.raises(kotto.BudgetError):
            kotto.gen(str, "Hi", using=using)
    assert server.count == 1


def test_a_cost_that_was_reported_is_kept():
    assert cost("openai:gpt-4o", Usage(1, 1, 1, cost=Decimal(7))) == 7


@pytest.mark.parametrize(
    "price",
    [
        "3",
        "{ input = 3 }",
        "{ input = -1, output = 1 }",
        "{ input = 1, output = nan }",
        '{ input = "1", output = 1 }',
        "{ input = 1, output = 1, cache = 1 }",
    ],
)
def test_a_wrong_price_is_refused_with_its_place(price):
    write_catalog(f"[ollama]\nprice = {price}")
    with pytest.raises(kotto.UsageError, match=r"under \[ollama\]: `price` is .* million tokens"):
        catalog.load()


@pytest.mark.parametrize(
    ("amount", "text"),
    [("0", "$0.00"), ("0.5", "$0.50"), ("0.00001234", "$0.0000123"), ("1234.567", "$1,234.57")],
)
def test_a_small_amount_is_not_shown_as_nothing(amount, text):
    assert spell_dollars(Decimal(amount)) == text
