"""CPU time of `kotto serve` and of FastMCP, each serving the same 100 tools.

Only the server's process is counted. The client writes its JSON by hand, so that it can read the
server's clock between requests. That clock is read from /proc, so this runs on Linux only.
"""

import argparse
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

TOOLS = 100
CALLERS = 100
CALLS = 1000
ENTRIES = 5000
LARGE_CALLS = 20
TYPES = """
from dataclasses import dataclass
from typing import Literal

@dataclass
class Entry:
    account: str
    cents: int
    kind: Literal["debit", "credit"] = "debit"

class Ledgers:
    '''Keep the books.'''

    {mark}
    def post_all(self, entries: list[Entry]) -> list[Entry]:
        '''Post many entries.'''
        return entries
"""
TOOL = '''
    {mark}
    def post_{number}(self, entry: Entry, note: str = "") -> Entry:
        """Post an entry to ledger {number}.

        Args:
            entry: What to post.
            note: Why it is posted.
        """
        return entry
'''
FASTMCP = f"""
import os, sys
from fastmcp import FastMCP
from fastmcp.server.auth import StaticTokenVerifier

tokens = {{os.environ[n]: {{"client_id": n}} for n in os.environ if n.startswith("TOKEN_")}}
server = FastMCP("ledgers", auth=StaticTokenVerifier(tokens) if sys.argv[1:] else None)
ledgers = Ledgers()
server.tool(ledgers.post_all)
for number in range({TOOLS - 1}):
    server.tool(getattr(ledgers, f"post_{{number}}"))
http = {{"host": "127.0.0.1", "port": int(sys.argv[1])}} if sys.argv[1:] else {{}}
server.run("http" if http else "stdio", show_banner=False, log_level="ERROR", **http)
"""
FILES = {
    "with_kotto.py": ("from kotto import use", "@use", ""),
    "with_fastmcp.py": ("", "", FASTMCP),
}
TOKENS = {f"TOKEN_{number}": f"made-up-token-{number}" for number in range(CALLERS)}
CLIENT = {"name": "benchmark", "version": "1"}
VERSIONS = {"legacy": "2025-11-25", "modern": "2026-07-28"}
MODERN = {
    "io.modelcontextprotocol/protocolVersion": VERSIONS["modern"],
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def cpu_ms(pid):
    """Return the CPU time of a process, with its threads and the children that it waited for."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")


@contextmanager
def running(who, folder, port=None):
    if who == "kotto":
        options = [f"--http={port}", *(f"--token-env={name}" for name in TOKENS)] if port else []
        words = ["-m", "kotto", "serve", "with_kotto.py", *options]
    else:
        words = ["with_fastmcp.py", *([str(port)] if port else [])]
    environment = {
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        **(TOKENS if port else {}),
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *words], cwd=folder, env=environment, **pipes) as server:
        try:
            yield server
        finally:
            server.kill()


class Client:
    def __init__(self, era):
        self.era = era

    def ask(self, number, method, **params):
        meta = {"_meta": MODERN} if self.era == "modern" else {}
        return self.send({"id": number, "method": method, "params": params | meta})["result"]

    def start(self):
        if self.era == "legacy":
            version = VERSIONS["legacy"]
            self.ask(0, "initialize", protocolVersion=version, capabilities={}, clientInfo=CLIENT)
            self.send({"method": "notifications/initialized"})
        assert len(self.ask(1, "tools/list")["tools"]) == TOOLS

    def call(self, numbers):
        for number in numbers:
            entry = {"account": "cash", "cents": number, "kind": "debit"}
            name = f"post_{number % (TOOLS - 1)}"
            result = self.ask(number + 2, "tools/call", name=name, arguments={"entry": entry})
            assert result["structuredContent"] == entry


class StdioClient(Client):
    def __init__(self, era, server):
        self.era, self.server = era, server

    def send(self, message):
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.server.stdin.flush()
        return json.loads(self.server.stdout.readline()) if "id" in message else None


class HttpClient(Client):
    def __init__(self, era, port, token):
        self.era, self.connection = era, http.client.HTTPConnection("127.0.0.1", port)
        self.headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": VERSIONS[era],
        }

    def send(self, message):
        routing = {"Mcp-Method": message["method"]}
        if name := message.get("params", {}).get("name"):
            routing["Mcp-Name"] = name
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.connection.request("POST", "/mcp", body, self.headers | routing)
        response = self.connection.getresponse()
        if session := response.getheader("mcp-session-id"):
            self.headers["Mcp-Session-Id"] = session
        text = response.read().decode()
        return json.loads(text[text.index("{") :]) if "id" in message else None


def on_stdio(who, folder, era):
    """Return the milliseconds to the first list, and those for each call after it."""
    with running(who, folder) as server:
        (client := StdioClient(era, server)).start()
        listed = cpu_ms(server.pid)
        client.call(range(CALLS))
        return listed, (cpu_ms(server.pid) - listed) / CALLS


def large_on_stdio(who, folder, era):
    """The same, for calls that take and return many entries."""
    entries = [{"account": "cash", "cents": n, "kind": "debit"} for n in range(ENTRIES)]
    with running(who, folder) as server:
        (client := StdioClient(era, server)).start()
        listed = cpu_ms(server.pid)
        for number in range(2, LARGE_CALLS + 2):
            result = client.ask(
                number, "tools/call", name="post_all", arguments={"entries": entries}
            )
            assert result["structuredContent"]["result"] == entries
        return listed, (cpu_ms(server.pid) - listed) / LARGE_CALLS


def on_http(who, folder, era):
    """Return the milliseconds until every caller has its list, and those for each call after it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running(who, folder, port) as server, ThreadPoolExecutor(CALLERS) as pool:
        while server.poll() is None and not is_listening(port):
            time.sleep(0.1)
        clients = [HttpClient(era, port, token) for token in TOKENS.values()]
        list(pool.map(Client.start, clients))
        listed = cpu_ms(server.pid)
        # The server may have closed a connection while the other callers were starting.
        for client in clients:
            client.connection.close()
        share = CALLS // CALLERS
        shares = [range(at * share, (at + 1) * share) for at in range(CALLERS)]
        list(pool.map(Client.call, clients, shares))
        return listed, (cpu_ms(server.pid) - listed) / CALLS


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def write_servers(folder):
    for file, (head, mark, foot) in FILES.items():
        tools = [TOOL.format(mark=mark, number=number) for number in range(TOOLS - 1)]
        (folder / file).write_text("\n".join([head, TYPES.format(mark=mark), *tools, foot]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    transports = {
        "stdio": on_stdio,
        f"HTTP, {CALLERS} callers": on_http,
        f"stdio, {ENTRIES:,} entries": large_on_stdio,
    }
    print("| Transport | Era | Start: kotto | FastMCP | Each call: kotto | FastMCP | Ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        write_servers(folder := Path(name))
        for transport, measure in transports.items():
            # This writes the bytecode and the manifest, and is not counted.
            for who in ("kotto", "FastMCP"):
                measure(who, folder, "modern")
            for era in VERSIONS:
                taken = [
                    (*measure("kotto", folder, era), *measure("FastMCP", folder, era))
                    for _ in range(rounds)
                ]
                start, call, their_start, their_call = map(median, zip(*taken, strict=True))
                print(
                    f"| {transport} | {era} | {start:,.0f} ms | {their_start:,.0f} ms"
                    f" | {call:.2f} ms | {their_call:.2f} ms | {call / their_call:.2f}x |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
