"""A file that is too deep or too large is refused by name, before it can fill the memory."""

import json
import os
import tomllib
from contextlib import nullcontext

import pytest

import kotto
from kotto._evals.cases import read_cases
from kotto._host import bounded, preferences
from kotto._manifest import documents, layout, pin
from kotto.mcp import _pins
from kottoc import _build
from kottoc._check import checker
from kottoc._check.rules import Settings
from support.process import write_files

TOOL = 'from kotto import use\n@use\ndef ping() -> None:\n    """Ping."""\n'
DEEP_TOML = {
    "key": "a." * 20_000 + "a = 1",
    "spaced and quoted": "\"a\" . 'b'\t." * 5_000 + "a = 1",
    "header": "[" + "a." * 20_000 + "a]",
    "array of tables": "[[" + "a." * 20_000 + "a]]",
    "inline key": "x = {" + "a." * 20_000 + "a = 1}",
    "after a string": 'x = """ \\""" \' """"\n' + "a." * 20_000 + "a = 1",
    "arrays": "x = " + "[" * 20_000,
    "just too many arrays": "x = " + "[" * 200 + "]" * 200,
    "inline tables": "x = " + "{a = " * 5_000,
}


def grow(path, size):
    """Make a file this large without filling the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as stream:
        stream.truncate(size)
    return path


def said(project):
    return [str(each) for each in checker.check([project], Settings()).diagnostics]


@pytest.mark.parametrize("kind", DEEP_TOML)
def test_deep_toml(project, kind):
    text = DEEP_TOML[kind] + "\n[tool.kotto]\ndocstrings-only = true"
    write_files(project, {"pyproject.toml": text, "tools.py": TOOL})
    for read in (preferences.read_toml, read_cases):
        with pytest.raises(kotto.UsageError, match=r"pyproject\.toml: it is too deep"):
            read(project / "pyproject.toml")
    [finding] = said(project)
    assert finding.startswith("pyproject.toml: error[too-deep]")
    [outcome] = _build.build([project / "tools.py"], _build.Options())
    assert str(outcome.diagnostics[0]).startswith("pyproject.toml: error")


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_dots_in_strings_comments_and_numbers_are_no_depth(quote):
    dots = "a." * 100
    text = f"# {dots}\n{'a.' * 31}a = {quote}{dots}{quote} # {dots}\nb = [{'1.5, ' * 100}]"
    assert documents.parse_toml(text) == tomllib.loads(text)


def test_large_settings(project):
    write_files(project, {"tools.py": TOOL})
    file = grow(project / "pyproject.toml", documents.MAX_SETTINGS_BYTES + 1)
    with pytest.raises(kotto.UsageError, match=r"pyproject\.toml: it is larger than 1,000,000"):
        preferences.read_toml(file)
    [outcome] = _build.build([project], _build.Options())
    for finding in (*said(project), str(outcome.diagnostics[0])):
        assert finding.startswith("pyproject.toml: error[too-large]")


@pytest.mark.parametrize("levels", [200, 100_000])
def test_a_deep_pin(project, levels):
    tools = [{"name": "a", "inputSchema": {"default": "DEEP"}}]
    text = json.dumps({"format": 1, "tools": tools}).replace('"DEEP"', "[" * levels + "]" * levels)
    write_files(project, {"far.mcp.json": text})
    with pytest.raises(kotto.mcp.PinError, match=r"far\.mcp\.json cannot be read: it is too deep"):
        _pins.read(project / "far.mcp.json")
    [finding] = said(project)
    assert finding.startswith("far.mcp.json: error") and "too deep" in finding


def test_a_large_pin(project):
    write_files(project, {"far.mcp.json": pin.dumps(pin.Pin(({"name": "a", "inputSchema": {}},)))})
    file = grow(project / "far.mcp.json", documents.MAX_DATA_BYTES + 1)
    with pytest.raises(kotto.mcp.PinError, match="larger than 50,000,000"):
        _pins.read(file)
    assert said(project)[0].startswith("far.mcp.json: error[too-large]")


def test_a_large_manifest_is_refused_or_built_again(project, monkeypatch):
    write_files(project, {"pinging.py": TOOL})
    grow(project / f"pinging{layout.SUFFIX}", documents.MAX_DATA_BYTES + 1)
    monkeypatch.setenv("KOTTO_FROZEN", "1")
    from pinging import ping

    with pytest.raises(kotto.ManifestError, match=r"pinging\.kotto\.json .*larger than"):
        kotto.tools(ping)
    assert [each.state for each in _build.build([project], _build.Options())] == ["built"]


@pytest.mark.parametrize(
    ("line", "why"),
    [("x = server" + ".tool" * 2500 + "()", "too deeply"), ("#" * 2**21, "larger")],
    ids=["deep", "large"],
)
def test_another_frameworks_module_past_a_limit_is_a_gap(project, line, why):
    server = "from mcp.server.mcpserver import MCPServer\nserver = MCPServer('s')\n"
    write_files(project, {"server.py": server + line})
    [finding] = said(project)
    assert finding.startswith("server.py: warning[unfollowed-tool]") and why in finding


@pytest.mark.parametrize("size", [0, 9, 10, 11])
def test_a_pipe_has_the_same_limit(size):
    source, sink = os.pipe()
    os.write(sink, b"a" * size)
    os.close(sink)
    with pytest.raises(bounded.TooLarge) if size > 10 else nullcontext():
        assert bounded.read(source, 10) == b"a" * size
