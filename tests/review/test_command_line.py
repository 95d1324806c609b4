"""How `kottoc` reads its arguments."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from kottoc._cli import options
from support.process import command, write_files

COMMANDS = ("build", "show", "list", "check", "diff")
TOOL = '''
from mcp.server.mcpserver import MCPServer

server = MCPServer("post")

@server.tool()
def send(grams: int) -> int:
    """Send a parcel."""
'''


def test_help_names_every_command(kottoc):
    asked, bare = kottoc("--help"), kottoc()
    assert (asked.status, bare.status) == (0, 2) and asked.out == bare.err
    assert all(f"\n  {name} " in asked.out for name in COMMANDS)
    assert all("--search-path" in kottoc(name, "--help").out for name in COMMANDS)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["chek", "."], "invalid choice: 'chek'"),
        (["diff"], "required: PATH"),
        (["check", ".", "--max-tokens", "0"], "`0` is not a whole number of at least 1"),
        (["check", ".", "--max-tokens", "many"], "`many` is not a whole number"),
        (["check", ".", "--stri"], "unrecognized arguments: --stri"),
        (["list", ".", "--output-format", "github"], "invalid choice: 'github'"),
        (["show", "a.py", "--model", "local", "--tokens"], "Leave out --format and --tokens"),
    ],
)
def test_wrong_usage_is_named(kottoc, words, said):
    done = kottoc(*words)
    assert (done.status, done.out) == (2, "") and said in done.err


@pytest.mark.parametrize(
    "words",
    [
        ["a.py", "--output-format=json", "./-b.py"],
        ["--output-format", "json", "--", "a.py", "-b.py"],
        ["--output-format", "json", "--", "-b.py", "a.py"],
    ],
)
def test_options_and_paths_come_in_any_order(project, kottoc, words):
    write_files(project, {"a.py": TOOL, "-b.py": TOOL})
    done = kottoc("list", *words)
    assert done.status == 0 and '"a.py"' in done.out and '"-b.py"' in done.out


def test_patterns_are_expanded_only_on_windows(project, monkeypatch):
    write_files(project, {"a.py": "", "b.txt": ""})
    assert options.parse(["check", "*.py"]).paths == [Path("*.py")]
    monkeypatch.setattr(options, "os", SimpleNamespace(name="nt", path=os.path))
    assert options.parse(["check", "*.py", "gone.py"]).paths == [Path("a.py"), Path("gone.py")]


def test_a_diff_of_mcp_tools_imports_no_library_that_it_does_not_use(project, commit):
    commit({"post.py": TOOL})
    write_files(project, {"post.py": TOOL.replace("Send", "Post")})
    done = command("python", "-X", "importtime", "-m", "kottoc", "diff", ".", cwd=project)
    assert "Post a parcel" in done.stdout and "kottoc._diff" in done.stderr
    assert [name for name in ("pydantic", "griffe", "libcst") if name in done.stderr] == []
