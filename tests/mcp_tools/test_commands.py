"""`kotto serve` and `kotto run --mcp` as processes, and the real reference servers."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

import kotto
from kotto.mcp import _port
from kotto.testing import call
from support import servers
from support.mcp_client import Peer, eventually, results
from support.mcp_http import HELLO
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


LEDGER = '''
    import asyncio, os, time
    from decimal import Decimal
    import kotto

    def wait_for(name):
        open("begun", "a").close()
        while not os.path.exists(name):
            time.sleep(0.01)

    class Ledger:
        """Keep the books."""

        def __init__(self, options):
            self.entries = [options.caller]

        @kotto.use
        def post(self, amount: Decimal) -> list[str]:
            self.entries.append(str(amount))
            return self.entries

        @kotto.use
        def close(self) -> None:
            wait_for("go")
            open("closed", "a").close()

        @kotto.use
        async def archive(self) -> None:
            await asyncio.to_thread(wait_for, "go")
            open("archived", "a").close()
'''


def test_on_stdio_digits_are_kept_and_tools_finish_when_the_client_leaves(tmp_path):
    def send(number, method, params):
        line = f'{{"jsonrpc": "2.0", "id": {number}, "method": "{method}", "params": {params}}}'
        print(line, file=run.stdin, flush=True)

    write_files(tmp_path, {"ledger.py": LEDGER})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    words = [SCRIPTS / "kotto", "serve", "ledger.py"]
    with subprocess.Popen(words, cwd=tmp_path, text=True, **pipes) as run:
        try:
            send(0, "initialize", json.dumps(HELLO))
            run.stdout.readline()
            send(1, "tools/call", '{"name": "archive"}')
            send(
                2, "tools/call", '{"name": "post", "arguments": {"amount": 0.10000000000000000010}}'
            )
            assert "0.10000000000000000010" in run.stdout.readline()
            eventually((tmp_path / "begun").exists)
            (tmp_path / "begun").unlink()
            send(3, "tools/call", '{"name": "close"}')
            eventually((tmp_path / "begun").exists)
            run.stdin.close()
            run.terminate()
            assert "under way" in run.stderr.readline()
            (tmp_path / "go").touch()
            assert run.wait(60) == 0
        finally:
            run.kill()
    assert (tmp_path / "closed").exists() and (tmp_path / "archived").exists()


def test_each_token_has_an_agent_and_a_stop_lets_its_call_end(tmp_path):
    write_files(tmp_path, {"ledger.py": LEDGER})
    tokens = {"ADA": "dummy-token-a", "BO": "dummy-token-b"}
    words = [
        SCRIPTS / "kotto",
        "serve",
        "ledger.py",
        "--http=0",
        "--token-env=ADA",
        "--token-env=BO",
    ]
    options = {"cwd": tmp_path, "env": os.environ | tokens, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, **options) as run:
        try:
            url = run.stderr.readline().split()[-1]
            for name, token in tokens.items():
                server = kotto.mcp.Server(url=url, headers={"Authorization": f"Bearer {token}"})
                assert kotto.tools(server)[0].call({"amount": "1"}) == [name, "1"]
            with pytest.raises(kotto.mcp.ConnectError, match="401"):
                kotto.tools(kotto.mcp.Server(url=url, headers={"Authorization": "Bearer other"}))
            with ThreadPoolExecutor() as pool:
                closing = pool.submit(kotto.tools(server)[1].call)
                eventually((tmp_path / "begun").exists, 60)
                run.send_signal(signal.SIGINT)
                said = run.stderr.readline()
                (tmp_path / "go").touch()
                assert "under way" in said and closing.exception() is None
            assert (run.wait(60), run.stderr.read()) == (130, "\nInterrupted.\n")
        finally:
            run.kill()


@pytest.mark.parametrize("address", ["0.0.0.0:8000", "[::]:8000", "0:8000"])
def test_beyond_loopback_it_needs_tokens_or_no_auth(address, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda place, family: place)
    with pytest.raises(kotto.UsageError, match=r"--token-env NAME.*--no-auth"):
        _port.listen(address, may_be_public=False)
    assert _port.listen(address, may_be_public=True)[1][1] == 8000


@pytest.mark.parametrize("names", [["UNSET"], ["BLANK"], ["ONE", "SAME"], ["dummy-token"]])
def test_bad_tokens(names, monkeypatch):
    for name, value in {"BLANK": " ", "ONE": "dummy-token", "SAME": "dummy-token\r\n"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(kotto.UsageError) as raised:
        _port.read_tokens(names)
    assert "dummy" not in str(raised.value)


def test_a_missing_extra_is_named_in_one_line(desk):
    program = "import sys; sys.modules['mcp'] = None; from kotto._cli.main import main; main()"
    done = command("python", "-c", program, "serve", desk, cwd=desk.parent)
    assert re.fullmatch(r"error: MCP needs kotto's extra `mcp`: `pip install .+`\n", done.stderr)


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
