"""`kotto serve` and `kotto run --mcp` as processes, and the real reference servers."""

import asyncio
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

import kotto
from kotto.mcp._servers_file import read_servers
from kotto.testing import call
from support import servers
from support.mcp_client import Peer, results
from support.process import SCRIPTS, command, write_files

AGENT = '''
    import atexit, os, sys
    import kotto

    print("importing")
    atexit.register(print, "leaving")

    class Desk:
        """Staff the desk."""

        @kotto.use(confirm=True)
        def note(self, text: str) -> int:
            print("noting", flush=True)
            os.system("echo from a child")
            return len(text + sys.stdin.read())
'''


@pytest.fixture
def desk(tmp_path):
    write_files(tmp_path, {"desk.py": AGENT})
    return tmp_path / "desk.py"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_stdio_survives_printing(desk, mode):
    async def accept(context, params):
        return types.ElicitResult(action="accept", content={})

    async def heard(message):
        faults.append(message)

    async def main(errors):
        program = StdioServerParameters(command=str(SCRIPTS / "kotto"), args=["serve", str(desk)])
        options = {"mode": mode, "elicitation_callback": accept, "message_handler": heard}
        async with Client(stdio_client(program, errors), **options) as client:
            assert client.instructions == "Staff the desk."
            return await client.call_tool("note", {"text": "café"})

    faults = []
    with desk.with_suffix(".log").open("w") as errors:
        assert asyncio.run(main(errors)).structured_content == {"result": 4}
    printed = desk.with_suffix(".log").read_text().splitlines()
    assert (printed, faults) == (["importing", "noting", "from a child", "leaving"], [])


def test_http_listens_on_loopback_until_ctrl_c(desk):
    words = [SCRIPTS / "kotto", "serve", desk, "--http", "0"]
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            url = run.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            assert [each.name for each in kotto.tools(kotto.mcp.Server(url=url))] == ["note"]
            taken = command("kotto", "serve", desk, "--http", url.split("/")[2], cwd=desk.parent)
            assert taken.returncode == 2 and "Cannot listen" in taken.stderr
            run.send_signal(signal.SIGINT)
            assert (run.wait(30), run.stderr.read()) == (130, "\nInterrupted.\n")
        finally:
            run.kill()


def test_run_uses_the_servers_of_a_file_when_asked(desk, peer, tmp_path):
    other = Peer(tmp_path / "other.json")
    entries = {
        name: {"command": each.command[0], "args": each.command[1:], "env": {"WHO": "${WHO}"}}
        for name, each in {"first": peer, "second": other}.items()
    }
    document = {"mcpServers": {**entries, "off": {"command": "nothing", "disabled": True}}}
    (tmp_path / ".mcp.json").write_text(json.dumps(document), "utf-8-sig")
    steps = [servers.calls(name) for name in ("exit", "echo", "second_echo", "exit")]
    with servers.Server(*steps) as model:
        words = ["kotto", "run", desk, "--model", "compatible:m", "--base-url", model.url]
        assert command(*words, cwd=tmp_path).returncode == 0 and not peer.noted("pids")
        done = command(*words, "--mcp", ".mcp.json", cwd=tmp_path, env={"WHO": "someone"})
    assert done.returncode == 0, done.stderr
    assert peer.called() == other.called() == ["echo"] and not other.running()
    assert "someone" in json.dumps(model.bodies[-1])


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"command": "a", "env": {"KEY": "${UNSET}"}}, "UNSET is not set"),
        ({"command": "a", "args": "b c"}, "`args` a list"),
        ({"type": "sse", "url": "http://localhost/sse"}, "not supported"),
        ({}, "`command` or a `url`"),
        ("a", "Give an object"),
    ],
)
def test_a_bad_entry_is_named(tmp_path, entry, said):
    good = {"command": "${UNSET:-a}", "env": {"PORT": 80}}
    (file := tmp_path / "mcp.json").write_text(json.dumps({"servers": {"ok": good, "x": entry}}))
    with pytest.raises(kotto.UsageError, match=f"mcp.json, server 'x': .*{said}"):
        read_servers(file)


def test_a_missing_extra_is_named_in_one_line(desk):
    program = "import sys; sys.modules['mcp'] = None; from kotto._cli.main import main; main()"
    done = command("python", "-c", program, "serve", desk, cwd=desk.parent)
    assert done.stderr == "error: MCP needs the extra `mcp`. Run `pip install 'kotto[mcp]'`.\n"


def test_a_program_without_mcp_imports_nothing_for_it(tmp_path):
    program = (
        "import sys, kotto, kotto._cli.main, kotto._cli.run\n"
        "kotto.gen(str, '?', using=[kotto.Config(model=kotto.testing.Script('Hi.'))])\n"
        "print(*sys.modules)"
    )
    loaded = command("python", "-c", program, cwd=tmp_path).stdout.split()
    assert "kotto._engine.agents.active" in loaded
    assert [name for name in loaded if name.startswith(("mcp", "kotto.mcp"))] == []


def test_kotto_runs_without_the_folder(desk, tmp_path):
    shutil.copytree(Path(kotto.__file__).parent, copy := tmp_path / "lib" / "kotto")
    shutil.rmtree(copy / "mcp")
    with servers.Server(servers.calls("exit")) as model:
        words = ["run", desk, "--model", "compatible:m", "--base-url", model.url]
        done = command("python", "-m", "kotto", *words, cwd=copy.parent)
    assert done.returncode == 0, done.stderr


def test_the_time_and_git_servers(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "notes.txt").touch()
    time = kotto.mcp.Server(["mcp-server-time"], pin=tmp_path / "time.mcp.json")
    git = kotto.mcp.Server([sys.executable, "-m", "mcp_server_git"], confirm=["git_add"])
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    converted, unknown, refused, status = results(
        [time, git],
        call("convert_time", time="09:00", **zones),
        call("get_current_time", timezone="Mars/Olympus"),
        call("git_add", repo_path=str(tmp_path), files=["notes.txt"]),
        call("git_status", repo_path=str(tmp_path)),
    )
    assert "T18:00:00" in json.loads(converted.text)["target"]["datetime"]
    assert unknown.failed and "Mars/Olympus" in unknown.text and refused.failed
    assert "Untracked" in status.text and "notes.txt" in status.text
