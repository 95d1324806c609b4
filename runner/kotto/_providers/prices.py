"""What a model's tokens cost: by the catalog's `price`, or else by the table of genai-prices.

Nothing is looked up, and that table is not imported, until someone reads a cost.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property

from kotto._conversation.usage import Usage, with_cost
from kotto._providers import catalog

# Where genai-prices has another name for a provider.
_PROVIDER_IDS = {"gemini": "google", "xai": "x-ai", "moonshot": "moonshotai"}
_ONE_TURN = Usage(input_tokens=1, output_tokens=1, turns=1)


@dataclass
class Terms:
    """What a reply says of its price, beyond the counts of its `Usage`."""

    hour_long_writes: int = 0
    """The cache writes that are kept for an hour, which cost more than the others."""
    context: dict[str, str] = field(default_factory=dict)
    """The service tier and the speed, as genai-prices takes them."""


_USUAL = Terms()


@dataclass(frozen=True)
class Pricing:
    """The prices of one model."""

    model: str
    """As `provider:name`."""
    server: str = ""
    """Where it is asked, since a reseller such as Azure or Bedrock has prices of its own."""
    is_free: bool = False

    def apply(self, usage: Usage, terms: Terms = _USUAL) -> Usage:
        """Return a turn's usage with its cost at today's price."""
        return with_cost(usage, _Charge(self, usage, time.time(), terms))

    @cached_property
    def is_known(self) -> bool:
        return self.calculate(_ONE_TURN, time.time()) is not None

    def remedy(self) -> str:
        """Return what a user can do about a price that is unknown."""
        name, _, model = self.model.partition(":")
        if name not in catalog.load():
            return "Use `token_budget` with this model."
        table = f'{name}.models."{model}"' if model else name
        return (
            f"In {catalog.user_path()}, under [{table}], give its dollars for a million tokens:"
            " `price = { input = ..., output = ... }`. Or use `token_budget`."
        )

    def calculate(self, usage: Usage, when: float, terms: Terms = _USUAL) -> Decimal | None:
        """Return the dollars for one turn, or None if the price or a count is unknown."""
        if self.is_free:
            return Decimal(0)
        name, _, model = self.model.partition(":")
        if (provider := catalog.load().get(name)) is None:
            return None
        price = provider.find_capabilities(model).price
        if price and not any(price.values()):
            return Decimal(0)
        if usage.input_tokens is None or usage.output_tokens is None:
            return None
        if price:
            return _at_stated_price(usage, terms, price)
        if not (self.server.startswith("https") or provider.access.base_url.startswith("https")):
            return None  # A server of the user's own, or a harness: the table need not be loaded.
        return _at_listed_price(
            usage, terms, _PROVIDER_IDS.get(name, name), model, self.server, when
        )


@dataclass
class _Charge:
    """One turn's cost. Many sums may hold it, and it is worked out once."""

    pricing: Pricing
    usage: Usage
    when: float
    terms: Terms

    @cached_property
    def _cost(self) -> Decimal | None:
        cost = self.pricing.calculate(self.usage, self.when, self.terms)
        return cost and Decimal(f"{cost.normalize():f}")

    def __call__(self) -> Decimal | None:
        return self._cost


def _split(usage: Usage, terms: Terms) -> tuple[int, int, int, int]:
    """Return the input tokens: plain, read from a cache, written to it, written for an hour."""
    read, written = usage.cached_input_tokens or 0, usage.cache_write_tokens or 0
    hour_long = min(terms.hour_long_writes, written)
    return max((usage.input_tokens or 0) - read - written, 0), read, written - hour_long, hour_long


def _at_stated_price(usage: Usage, terms: Terms, price: catalog.Price) -> Decimal:
    plain = price["input"]
    # Anthropic, which alone has an hour-long cache, asks twice the price of input for it.
    rates = (plain, price.get("cached_input", plain), price.get("cache_write", plain), 2 * plain)
    pairs = [*zip(_split(usage, terms), rates, strict=True)]
    pairs.append((usage.output_tokens or 0, price["output"]))
    return sum(tokens * Decimal(str(rate)) for tokens, rate in pairs) / Decimal(1_000_000)


def _at_listed_price(
    usage: Usage, terms: Terms, provider_id: str, model: str, server: str, when: float
) -> Decimal | None:
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    table = get_snapshot()
    # By its exact id: the table's own search would take a user's `my-openai` for OpenAI.
    seller = next((each for each in table.providers if each.id == provider_id), None)
    with suppress(LookupError):
        seller = table.find_provider(None, None, server)
    if seller is None:
        return None
    plain, read, written, hour_long = _split(usage, terms)
    counts = genai_prices.Usage(
        input_tokens=plain + read + written + hour_long,
        cache_read_tokens=read,
        cache_write_tokens=written + hour_long,
        cache_write_1h_tokens=hour_long or None,
        output_tokens=usage.output_tokens,
    )
    try:
        found = genai_prices.calc_price(
            counts,
            model,
            provider_id=seller.id,
            genai_request_timestamp=datetime.fromtimestamp(when, UTC),
            price_context=terms.context,
        )
    except (LookupError, ValueError):
        return None
    # The table has entries without rates, such as a router's, whose tokens are not free.
    has_rates = found.model_price.input_mtok is not None or model.endswith(":free")
    return found.total_price if has_rates else None
