"""`show --tokens` and `check --max-tokens`."""

import re
import sys

import bpe_openai
import pytest

from kottoc import _tokens
from support.process import write_files

AGENT = '''
    from typing import TypedDict
    from kotto import use

    class Address(TypedDict):
        city: str  # As on the label, even <|endoftext|>.

    class Desk:
        """Help with parcels."""

        @use
        def send(self, to: Address) -> None:
            """Send a parcel."""

        @use
        def price(self, to: Address) -> float:
            """Quote a price."""
'''


@pytest.fixture
def table(project, kottoc):
    write_files(project, {"agent.py": AGENT})

    def run():
        shown = kottoc("show", "agent.py", "--tokens").out
        assert "o200k_base" in shown
        rows = re.findall(r"(?m)^  (.+?) +(\d+) +\(?(\d+)\)?$", shown)
        return {label: (int(stubs), int(native)) for label, stubs, native in rows}

    return run


def test_the_total_is_the_count_of_what_is_shown(table, kottoc):
    rows = table()
    sent = kottoc("show", "agent.py").out.strip()
    total = rows.pop("total")
    assert total[0] == len(bpe_openai.get_encoding("o200k_base").encode_ordinary(sent))
    assert list(rows)[:4] == ["tool send", "tool price", "tool exit", "type Address"]
    assert sum(stubs for stubs, _ in rows.values()) == total[0]
    assert sum(native for _, native in rows.values()) - rows["type Address"][1] == total[1]


def test_a_type_is_paid_once_as_a_stub_and_for_each_tool_natively(table, project):
    twice = table()["type Address"]
    write_files(project, {"agent.py": AGENT.replace("to: Address) -> float", ") -> float")})
    assert table()["type Address"] == (twice[0], twice[1] / 2)


def test_a_budget_holds_to_the_token_under_the_providers_protocol(table, kottoc):
    stubs, native = table()["total"]
    assert stubs < native
    for spent, options in ((native, []), (stubs, ["--provider", "ollama"])):
        assert kottoc("check", ".", "--max-tokens", spent, *options).status == 0
        result = kottoc("check", ".", "--max-tokens", spent - 1, *options)
        assert result.status == 1
        assert f"agent.py:7:1: error[over-budget]: `Desk` takes {spent} tokens" in result.out


def test_the_option_comes_before_the_setting(found):
    files = {"agent.py": AGENT, "pyproject.toml": "[tool.kotto]\nmax-tokens = 10"}
    assert found(files) == ["agent.py:7 over-budget"]
    assert found(files, ".", "--max-tokens", "1000") == []


def test_a_text_past_the_tokenizers_own_limit_is_counted():
    assert _tokens.count("a1" * 110_000) == 220_000


def test_without_the_extra_only_counting_is_refused(table, kottoc, no_tokenizer):
    for words in (["show", "agent.py", "--tokens"], ["check", ".", "--max-tokens", "9"]):
        result = kottoc(*words)
        assert result.status == 2 and "extra `tokens`: `pip install" in result.err
    assert kottoc("check", ".").status == 0


def test_a_text_past_the_tokenizers_own_limit_is_counted_exactly():
    assert _tokens.count(" parcel" * 250_000) == 250_000 * _tokens.count(" parcel")


@pytest.mark.parametrize(
    "text", ["naïve 日本語 <|endoftext|>\n\n  x", "\udc80", "word " * 60_000], ids=len
)
def test_either_tokenizer_gives_the_same_count(text, monkeypatch):
    first = _tokens.count(text)
    monkeypatch.setitem(sys.modules, "rs_bpe", None)
    monkeypatch.setattr(_tokens, "_encoding", _tokens._encoding.__wrapped__)
    assert _tokens.count(text) == first > 0
