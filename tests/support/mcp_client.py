"""Driving `mcp_peer.py`, and a model that calls its tools."""

import json
import subprocess
import sys
import time
from pathlib import Path

import kotto
from kotto.testing import Script

NAMES = ("reply", "refuse", "crash", "stall", "block", "spawn", "turn")
ECHO = {
    "name": "echo",
    "description": "Say it back.\nWord for word, café included.",
    "inputSchema": {"type": "object", "properties": {"word": {"type": "string"}}},
    "annotations": {"readOnlyHint": True, "idempotentHint": True},
}


def tool(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}


class Peer:
    def __init__(self, file):
        self.file = file
        self.command = [
            sys.executable,
            "-IS",
            str(Path(__file__).with_name("mcp_peer.py")),
            str(file),
        ]
        self.offer(ECHO, *map(tool, NAMES))

    def offer(self, *tools):
        self.file.write_text(json.dumps({"tools": tools}))

    def server(self, **options):
        return kotto.mcp.Server(command=self.command, **options)

    def noted(self, kind):
        log = self.file.with_suffix(f".{kind}")
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def called(self):
        return [m["params"]["name"] for m in self.noted("messages") if m["method"] == "tools/call"]

    def running(self):
        return [pid for pid in self.noted("pids") if is_running(pid)]


def is_running(pid):
    """An orphan may stay a zombie, where nothing reaps it."""
    found = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return found.stdout.strip()[:1] not in ("", "Z")


def eventually(holds, seconds=20):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def results(using, *calls, **settings):
    """Return the messages that answer some calls, each made in a turn of its own."""
    model = Script(*calls, "Done.")
    assert kotto.gen(str, "Go.", using=[using, kotto.Config(model=model, **settings)]) == "Done."
    return [message for message in model.requests[-1].messages if message.role == "tool"]
