"""Generations a second with many callers at once, for kotto and pydantic-ai.

Each contender is a fresh process with one event loop, on which the callers generate one after
another. A loopback server in this process answers every request after a fixed delay. Each figure
is the median of the rounds, taken in turn so that all meet the same machine.
"""

import argparse
import asyncio
import json
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
TASKS = {"answer": "One request, no tools", "tool": "Ten tools, one call, then the answer"}


def http_reply(name, arguments):
    call = {"id": name, "type": "function"}
    call["function"] = {"name": name, "arguments": json.dumps(arguments)}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    body = {"id": "a", "object": "chat.completion", "created": 1, "model": "bench"}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": "tool_calls"}]
    body["usage"] = {"prompt_tokens": 20, "completion_tokens": 7, "total_tokens": 27}
    data = json.dumps(body).encode()
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % len(data) + data


POST = http_reply("post", {"entry": {"account": "cash", "cents": 7}})
KOTTO_ANSWER = http_reply("result", {"value": 7})
PYDANTIC_ANSWER = http_reply("final_result", {"response": 7})


class Model:
    """The server. It parses no JSON, so that it leaves the processor to the contender."""

    def __init__(self, latency):
        self.latency = latency
        self.connections = 0

    async def serve(self, reader, writer):
        self.connections += 1
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].split()[0])
                body = await reader.readexactly(length)
                await asyncio.sleep(self.latency)
                if b'"post"' in body and b'"tool_call_id"' not in body:
                    writer.write(POST)
                else:
                    writer.write(PYDANTIC_ANSWER if b"final_result" in body else KOTTO_ANSWER)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def measure(library, source, task, folder, options):
    """Return one process's figures. `source` is a folder to import kotto from, or None."""
    environment = {
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYDANTIC_AI_NO_VERSION_CHECK": "1",
        "PYTHONPATH": f"{source}/runner:{source}/analyzer" if source else "",
    }
    model = Model(options.latency)
    async with await asyncio.start_server(model.serve, "127.0.0.1", 0, backlog=2048) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        words = ["many_callers.py", library, task, url, str(options.callers), str(options.each)]
        child = await asyncio.create_subprocess_exec(
            sys.executable, *words, cwd=folder, env=environment, stdout=asyncio.subprocess.PIPE
        )
        printed, _ = await child.communicate()
    if child.returncode:
        sys.exit(f"{library} did not finish")
    return json.loads(printed) | {"connections": model.connections}


async def compare(task, scratch, options):
    contenders = {"kotto": ("kotto", None), "pydantic-ai": ("pydantic-ai", None)}
    if options.against:
        contenders["kotto, other checkout"] = ("kotto", options.against.resolve())
    taken = {name: [] for name in contenders}
    # The first round is short and not counted: it writes the bytecode and the manifests.
    warm_up = argparse.Namespace(latency=0, callers=1, each=1)
    for settings in [warm_up, *[options] * options.rounds]:
        for name, (library, source) in contenders.items():
            folder = scratch / name
            if not folder.exists():
                shutil.copytree(HERE / "contenders", folder)
            taken[name].append(await measure(library, source, task, folder, settings))
    rows = {
        name: {key: median(each[key] for each in rounds[1:]) for key in rounds[0]}
        for name, rounds in taken.items()
    }
    print(f"| {TASKS[task]} | Generations a second | CPU for each | Peak memory | Connections |")
    print("|---|---|---|---|---|")
    for name, row in rows.items():
        print(
            f"| {name} | {row['rate']:.0f} | {row['cpu_ms']:.2f} ms | {row['megabytes']:.1f} MB"
            f" | {row['connections']:.0f} |"
        )
    ours, theirs = rows["kotto"], rows["pydantic-ai"]
    ratios = (f"{ours[key] / theirs[key]:.2f}x" for key in ("rate", "cpu_ms", "megabytes"))
    print(f"| kotto / pydantic-ai | {' | '.join(ratios)} | |\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--callers", type=int, default=200)
    parser.add_argument("--each", type=int, default=10, help="generations for each caller")
    parser.add_argument("--latency", type=float, default=0.1, help="seconds for each request")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--task", choices=TASKS, action="append")
    parser.add_argument("--against", type=Path, help="another checkout of kotto to measure too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for task in options.task or TASKS:
            asyncio.run(compare(task, Path(scratch), options))


if __name__ == "__main__":
    main()
