"""What `--provider` reports, held to what the runner does."""

import pytest

from kotto._providers import catalog
from kotto._providers.remote import names, schemas
from kottoc._check.providers import ALIASES, PROVIDERS

HEAD = "from typing import *\nfrom pydantic import Field\nfrom kotto import use\n"


def test_the_table_follows_the_catalog():
    theirs = catalog.load()
    assert list(PROVIDERS) == list(theirs)
    assert {alias: p.name for p in theirs.values() for alias in p.access.aliases} == ALIASES
    for name, limits in PROVIDERS.items():
        assert limits.protocol == theirs[name].unlisted.protocol
        assert limits.plain_parameters == (theirs[name].unlisted.schemas == "anthropic")
    assert theirs["openai"].access.wire == "responses", "Chat Completions takes 128 tools"


def test_the_runner_leaves_a_refused_parameter_name_as_it_is(found):
    source = HEAD + "@use\ndef f(größe: int, size: int): 'Do.'\n"
    assert found(source, ".", "--provider", "anthropic:any-model") == ["agent.py:5 refused-schema"]
    assert found(source, ".", "--provider", "openai") == found(source) == []
    schema = {"type": "object", "properties": {"größe": {"type": "integer"}}}
    assert schemas.fit(schema, "anthropic") == schema


@pytest.mark.parametrize("name", ["_hidden", "plain", "with-dash", "a" * 64])
def test_a_name_is_reported_just_when_the_runner_respells_it(found, name):
    findings = found(HEAD + f"@use(name='{name}')\ndef f(): 'Do.'\n", ".", "--provider", "gemini")
    assert findings == ["agent.py:5 respelled-name"] * (names.tool_name(name) != name)


def test_what_only_a_strict_mode_refuses_is_no_finding(found):
    source = HEAD + (
        "class Tree(TypedDict):\n below: list['Tree']\n@use\n"
        "def f(t: Tree, m: dict[str, int], n: Annotated[int, Field(gt=0)] = 1): 'Do.'\n"
    )
    assert found(source, ".", *(f"--provider={name}" for name in PROVIDERS)) == []


@pytest.mark.parametrize(("count", "refused"), [(127, False), (128, True)])
def test_exit_counts_among_the_tools(found, count, refused):
    tools = "".join(f" @use\n def t{n}(self): 'Do.'\n" for n in range(count))
    files = {
        "agent.py": f"{HEAD}class A:\n{tools}",
        "pyproject.toml": "[tool.kotto]\nprovider = ['groq', 'ollama']",
    }
    assert found(files) == ["agent.py:4 too-many-tools"] * refused
    assert found(files, ".", "--provider", "grok") == []


def test_an_unknown_provider_is_wrong_usage(kottoc):
    result = kottoc("check", ".", "--provider", "opnai")
    assert result.status == 2 and "did you mean `openai`?" in result.err
