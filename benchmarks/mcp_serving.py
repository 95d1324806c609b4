"""CPU time of `kotto serve` and of FastMCP, each serving the same 100 tools on stdio.

Only the server's process is counted. The client writes JSON lines by hand, so that it can read the
server's clock between requests. That clock is read from /proc, so this runs on Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

TOOLS = 100
CALLS = 500
TYPES = """
from dataclasses import dataclass
from typing import Literal

@dataclass
class Entry:
    account: str
    cents: int
    kind: Literal["debit", "credit"] = "debit"
"""
TOOL = '''
{mark}
def post_{number}(entry: Entry, note: str = "") -> Entry:
    """Post an entry to ledger {number}.

    Args:
        entry: What to post.
        note: Why it is posted.
    """
    return entry
'''
FILES = {
    "with_kotto.py": ("from kotto import use", "@use", ""),
    "with_fastmcp.py": (
        "from fastmcp import FastMCP\nserver = FastMCP('ledgers')",
        "@server.tool",
        "server.run(show_banner=False, log_level='ERROR')",
    ),
}
KOTTO = [sys.executable, "-m", "kotto", "serve", "with_kotto.py"]
CONTENDERS = {"kotto": KOTTO, "FastMCP": [sys.executable, "with_fastmcp.py"]}
CLIENT = {"name": "benchmark", "version": "1"}
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def cpu_ms(pid):
    """Return the CPU time of a process, with its threads and the children that it waited for."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")


def measure(command, folder, era):
    """Return the milliseconds to the first list, and those for each call after it."""
    environment = {
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "FASTMCP_CHECK_FOR_UPDATES": "off",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(number, method, **params):
            meta = {"_meta": MODERN} if era == "modern" else {}
            send(id=number, method=method, params=params | meta)
            return json.loads(server.stdout.readline())["result"]

        if era == "legacy":
            ask(0, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=CLIENT)
            send(method="notifications/initialized")
        assert len(ask(1, "tools/list")["tools"]) == TOOLS
        listed = cpu_ms(server.pid)
        for number in range(2, CALLS + 2):
            entry = {"account": "cash", "cents": number, "kind": "debit"}
            name = f"post_{number % TOOLS}"
            result = ask(number, "tools/call", name=name, arguments={"entry": entry})
            assert result["structuredContent"] == entry
        return listed, (cpu_ms(server.pid) - listed) / CALLS


def unbuilt(folder, era):
    (folder / "with_kotto.kotto.json").unlink()
    return measure(KOTTO, folder, era)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, (head, mark, foot) in FILES.items():
            tools = [TOOL.format(mark=mark, number=number) for number in range(TOOLS)]
            (folder / file).write_text("\n".join([head, TYPES, *tools, foot]))
        # This writes the bytecode and the manifest, and is not counted.
        for command in CONTENDERS.values():
            measure(command, folder, "legacy")
        taken = {}
        for _ in range(rounds):
            for era in ("legacy", "modern"):
                for who, command in CONTENDERS.items():
                    taken.setdefault(f"{who}, {era}", []).append(measure(command, folder, era))
            taken.setdefault("kotto, modern, no manifest yet", []).append(unbuilt(folder, "modern"))
    print("| CPU time | To the first `tools/list` | Each call |\n|---|---|---|")
    for who, costs in taken.items():
        first, each = map(median, zip(*costs, strict=True))
        print(f"| {who} | {first:,.0f} ms | {each:.2f} ms |")


if __name__ == "__main__":
    main()
