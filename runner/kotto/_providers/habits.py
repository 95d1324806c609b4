"""The habits that apply to a model under a configuration."""

from kotto._config import Config
from kotto._providers import catalog
from kotto._render.habits import NEUTRAL, Habits


def find_habits(model: str, config: Config) -> Habits:
    """Return those of the model named `provider:name`. By name, so that a wrapper keeps them."""
    owner, _, name = model.partition(":")
    provider = catalog.load().get(owner) if ":" in model else None
    if provider is None:
        return NEUTRAL
    habits = frozenset(provider.find_capabilities(name).habits)
    if not config.reasoning:
        return habits - {"explain_results"}
    if config.reasoning_amount:
        # The user has asked for thinking, which each of these would stand in the way of.
        return habits - {"explain_results", "system_override"}
    return habits
