import copy
import dataclasses
import pickle

import pytest

import kotto
from kotto import Config, configure, current_config


def test_a_block_changes_only_what_it_names():
    with configure(temperature=0.2, retries=1), kotto.enable(Config(retries=3)):
        assert (current_config().temperature, current_config().retries) == (0.2, 3)
    assert current_config() == Config()


def test_it_is_immutable():
    config = Config(seed=1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.seed = 2
    assert (config.replace(retries=0), config) == (Config(seed=1, retries=0), Config(seed=1))


@pytest.mark.parametrize(
    "copier",
    [copy.copy, copy.deepcopy, dataclasses.replace, lambda c: pickle.loads(pickle.dumps(c))],
)
def test_a_copy_acts_like_its_original(copier):
    original = Config(reasoning="high", retries=3).replace(reasoning=False)
    with configure(max_steps=5, retries=1), kotto.enable(copied := copier(original)):
        now = current_config()
    assert (now.max_steps, now.retries, now.reasoning_amount) == (5, 3, "high")
    assert (copied, hash(copied)) == (original, hash(original))


@pytest.mark.parametrize("changes", [{"seed": 1}, {"retries": 3}, {"model": "anthropic"}])
def test_both_ways_to_replace_agree(changes):
    config = Config(model="openai", api_key="sk-private")
    assert dataclasses.replace(config, **changes) == config.replace(**changes) != config


def test_configs_that_act_differently_are_not_equal():
    assert Config(retries=3) != Config()
    assert Config(reasoning=1) != Config(reasoning=True)


def test_an_address_and_a_key_do_not_follow_a_change_of_provider():
    with configure(model="compatible:a", base_url="http://127.0.0.1:1", api_key="sk-private"):
        assert "sk-private" not in repr(current_config())
        with configure(model="compatible:b") as same, configure(model="openai") as other:
            assert same.api_key == "sk-private"
            assert (other.base_url, other.api_key) == (None, None)


def test_a_reasoning_amount_is_held_while_reasoning_is_off():
    config = Config(reasoning="high").replace(reasoning=False).replace(reasoning=True)
    assert config.reasoning_amount == "high"


@pytest.mark.parametrize(
    "fields",
    [
        {"temprature": 1},
        {"temperature": "hot"},
        {"retries": -1},
        {"max_steps": None},
        {"concurrency": 1.5},
        {"timeout": 0},
        {"reasoning": 0},
        {"protocol": "xml"},
        {"model": 4},
        {"approve": True},
    ],
)
def test_a_bad_setting_is_named(fields):
    with pytest.raises(kotto.UsageError, match=next(iter(fields))):
        Config(**fields)


@pytest.mark.parametrize("block", [kotto.configure, kotto.enable, kotto.fresh, kotto.track])
def test_a_block_without_with_says_that_it_did_nothing(block):
    with pytest.warns(RuntimeWarning, match=f"under `with {block.__name__}") as caught:
        block()
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_a_block_can_decorate_a_function():
    seed = configure(seed=7)(lambda: current_config().seed)
    assert (seed(), seed(), current_config().seed) == (7, 7, None)
