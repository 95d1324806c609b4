"""The catalog, held to the makers' SDKs: a newer SDK fails here with the models to add."""

import inspect
import re
import typing

import pytest
from anthropic.types import Model
from openai.types.shared import ResponsesModel, chat_model

from kotto._providers import catalog

# These take none of the caller's tools, or were retired without a note in the SDK.
UNUSABLE = re.compile(r"deep-research|computer-use|^gpt-5-codex$|^gpt-5\.1-codex")


def named_by(kind):
    options = [each for each in typing.get_args(kind) if each is not str]
    return {name for each in options for name in typing.get_args(each)}


def unlisted(provider, names):
    entry = catalog.load()[provider]
    listed = [id(each) for each in entry.models.values()]
    return sorted(name for name in names if id(entry.find_capabilities(name)) not in listed)


def test_every_model_of_anthropics_sdk_is_listed():
    assert len(named_by(Model)) > 20
    assert unlisted("anthropic", named_by(Model)) == []
    assert catalog.load()["anthropic"].models.keys() <= named_by(Model)


def test_every_current_model_of_openais_sdk_is_listed():
    notes = inspect.getsource(chat_model).partition("Deprecated values")[2]
    if not notes:
        pytest.skip("This openai is too old to say which models are deprecated.")
    current = named_by(ResponsesModel) - set(re.findall(r'"([\w.-]+)"', notes))
    assert len(current) > 40
    assert unlisted("openai", {name for name in current if not UNUSABLE.search(name)}) == []
    # This one came with openai 3.77.
    assert catalog.load()["openai"].models.keys() <= named_by(ResponsesModel) | {"gpt-6.2-cyber"}


@pytest.mark.parametrize(
    "name",
    [
        "claude-haiku-4-5-20251001",
        "claude-haiku-4-5@20251001",
        "anthropic.claude-haiku-4-5-20251001-v1:0",
        "global.anthropic.claude-haiku-4-5-v1",
        "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-haiku-4-5-20251001-v1:0",
    ],
)
def test_a_clouds_name_for_a_model_finds_its_entry(name):
    provider = catalog.load()["anthropic"]
    assert provider.find_capabilities(name) is provider.models["claude-haiku-4-5"]


def test_a_name_that_only_looks_alike_is_unlisted():
    assert unlisted("anthropic", ["claude-haiku-4-5-1", "my-claude-haiku-4-5"]) == [
        "claude-haiku-4-5-1",
        "my-claude-haiku-4-5",
    ]
