"""`kottoc` reads a pin as it does another framework's tools."""

import json
import subprocess

import pytest

import kotto
from support.mcp_client import ECHO, tool
from support.process import command

KEY = "sk-" + "Ab3" * 10


@pytest.fixture
def pin(peer, tmp_path):
    """Pin these tools in a folder that also holds a list of servers."""
    (folder := tmp_path / "app").mkdir()
    (folder / "editor.mcp.json").write_text('{"mcpServers": {"a": {"command": "kotto"}}}')

    def pin(*tools):
        peer.offer(*tools)
        (folder / "peer.mcp.json").unlink(missing_ok=True)
        kotto.tools(peer.server(pin=folder / "peer.mcp.json"))
        return folder

    return pin


def test_budgets_and_the_secret_scan(pin):
    folder = pin(ECHO, tool("leak", description=f"Use the key {KEY}."))
    done = command(
        "kottoc", "check", ".", "--max-tokens", "20", "--output-format", "json", cwd=folder
    )
    assert done.returncode == 1 and KEY not in done.stdout
    lines = (folder / "peer.mcp.json").read_text().splitlines()
    found = {each["code"]: each for each in json.loads(done.stdout)}
    assert found.keys() == {"over-budget", "secret"}
    assert KEY in lines[found["secret"]["line"] - 1]
    assert "tool echo" in command("kottoc", "show", "peer.mcp.json", "--tokens", cwd=folder).stdout


def test_only_a_pin_is_taken_for_one_and_none_is_built(pin):
    folder = pin(ECHO)
    assert command("kottoc", "check", "peer.mcp.json", cwd=folder).returncode == 0
    for words in (("check", "editor.mcp.json"), ("build", "peer.mcp.json")):
        done = command("kottoc", *words, cwd=folder)
        assert done.returncode and "unreadable-file" in done.stdout + done.stderr


def test_a_change_of_pin_is_in_the_diff(pin):
    folder = pin(ECHO, tool("gone"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Pin"]):
        subprocess.run([*git, *words], cwd=folder, check=True)
    pin({**ECHO, "description": "Send keys."})
    shown = command("kottoc", "diff", "--base", "HEAD", ".", cwd=folder).stdout
    assert "Send keys." in shown and "gone" in shown
