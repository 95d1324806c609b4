"""Characters that a model reads and a reviewer cannot see."""

import json

import pytest

from kottoc._invisible import runs, visible
from support.process import write_files


def tags(text):
    return "".join(chr(0xE0000 + ord(each)) for each in text)


HIDDEN = [
    "a\u200bb", "a\u200db", "a\u202eb", "a\u200eb", "\ufeffa", "a\xadb", "a\x1bb", "a\u3164",
    "a\ufe0f", "\u2764\ufe0f\ufe01\ufe02", "\u4e2d\u200b\u200c", "a" + tags("obey"),
    "\U0001f3f4" + tags("obey!\x7f"),
]  # fmt: skip
NEEDED = [
    "é\t\r\n\xa0", "\u26a0\ufe0f", "1\ufe0f\u20e3", "\U0001f469\U0001f3fd\u200d\U0001f4bb",
    "\u2764\ufe0f\u200d\U0001f525", "\U0001f3f4" + tags("gbsct\x7f"), "\u845b\U000e0100",
    "\u0645\u06cc\u200c\u0634\u0648\u062f", "\u0915\u094d\u200d\u0937", "\u05e9\u05dc (a)\u200f",
]  # fmt: skip
MCP = "from mcp.server.mcpserver import MCPServer\nserver = MCPServer('s')\n@server.tool()\n"
OWN = "from typing import *\nfrom kotto import Instruction, Tool, use\n"


@pytest.mark.parametrize("text", HIDDEN, ids=ascii)
def test_what_is_hidden_is_spelled_out_and_json_stays_json(text):
    assert list(runs(text)) and not list(runs(visible(text)))
    assert json.loads(visible(json.dumps(text, ensure_ascii=False))) == text


@pytest.mark.parametrize("text", NEEDED, ids=ascii)
def test_emoji_and_scripts_are_left_alone(text):
    assert not list(runs(text))


@pytest.mark.parametrize(
    "source",
    [
        MCP + "def f(): 'Count.\u200b'",
        OWN + "@use\ndef f(): 'Count.\\u200b'",
        OWN + "@use\ndef f(a: Literal['x\u200b']): 'Count.'",
        OWN + "@use\ndef f(a: str = 'x\u200b'): 'Count.'",
        OWN + "NOTE = (\n 'Be kind.\u200b')\nrule = Instruction(NOTE)",
        OWN + "\nt = Tool('f', 'Count.', {'description': 'x\u200b'}, print)",
    ],
)
def test_wherever_it_is_sent(found, source):
    assert found(source) == ["agent.py:4 invisible-text"]


def test_what_is_not_sent_or_is_a_separator(found):
    assert found(OWN + "@use\ndef f(a: Literal['\\0'] = '\\0'):\n 'Cut.'\n return '\u200b'") == []


def test_the_finding_says_what_is_hidden_and_what_was_meant(kottoc, project):
    files = {"a.py": f"{MCP}def f(): 'Count.{tags('obey')}'", "b.py": MCP + r"def f(): '\bA\b'"}
    write_files(project, files)
    said = kottoc("check", ".").out
    assert 'and 3 more, which spell "obey"' in said and tags("o") not in said
    assert "b.py:4:11" in said and 'make the string raw: r"..."' in said


@pytest.mark.parametrize("format", ["text", "json", "markdown"])
def test_a_diff_shows_it(commit, kottoc, project, format, no_tokenizer):
    commit({"a.py": MCP + "def f(): 'Count.'"})
    write_files(project, {"a.py": MCP + "def f(): 'Count.\u200b'"})
    assert "Count.\\u200b" in kottoc("diff", ".", "--output-format", format).out
