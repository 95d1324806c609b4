"""The CPU time of a streamed event, through `kotto.ui.app` and through pydantic-ai's adapters.

Both are ASGI apps, called in this process with the same request. Their models give the same pieces
of text, and let other tasks run after each. kotto also keeps the run in a journal on disk.
"""

import asyncio
import json
import tempfile
import time
from itertools import count
from pathlib import Path
from statistics import median

from pydantic_ai import Agent
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

import kotto
from kotto.models import Delta, Reply

ROUNDS, NUMBERS = 5, count()
SHAPES = [
    ("at once", 5000, 0),
    ("1 ms apart", 500, 0.001),
    ("10 ms apart", 100, 0.01),
    ("30 ms apart", 50, 0.03),
]


class Pieces:
    name, protocol, context_window = "pieces", "native", None
    number, pause = 0, 0.0

    async def give(self, *_):
        for _ in range(self.number):
            yield "word "
            await asyncio.sleep(self.pause)

    async def complete(self, request, emit):
        async for piece in self.give():
            emit(Delta("text", piece))
        return Reply(kotto.Message("assistant", "word " * self.number))


def with_kotto(model, folder):
    session = kotto.ui.Session(owner="user", using=[kotto.Config(model=model)])

    async def signed_in(request):
        return session

    return kotto.ui.app(signed_in, kotto.Journal(Path(folder, "runs.db")))


def with_pydantic_ai(model):
    agent = Agent(FunctionModel(stream_function=model.give))

    def route(path, adapter):
        async def respond(request):
            return await adapter.dispatch_request(request, agent=agent)

        return Route(path, respond, methods=["POST"])

    return Starlette(routes=[route("/ag-ui", AGUIAdapter), route("/vercel", VercelAIAdapter)])


def body(protocol):
    thread = f"t{next(NUMBERS)}"
    if protocol == "vercel":
        message = {"id": "m", "role": "user", "parts": [{"type": "text", "text": "Hi."}]}
        return {"id": thread, "trigger": "submit-message", "messages": [message]}
    message = {"id": "m", "role": "user", "content": "Hi."}
    empty = {"tools": [], "context": [], "state": {}, "forwardedProps": {}}
    return {"threadId": thread, "runId": "r", "messages": [message], **empty}


async def microseconds(app, protocol, pieces):
    incoming, sent = asyncio.Queue(), []
    incoming.put_nowait({"type": "http.request", "body": json.dumps(body(protocol)).encode()})
    scope = {"type": "http", "method": "POST", "path": f"/{protocol}", "query_string": b""}
    scope["headers"] = [(b"content-type", b"application/json"), (b"host", b"localhost")]

    async def send(event):
        sent.append(event.get("body", b""))

    began = time.process_time()
    await app(scope, incoming.get, send)
    spent = time.process_time() - began
    assert b"".join(sent).count(b'"delta":"word "') == pieces, b"".join(sent)[-500:]
    return spent * 1e6


async def main(folder):
    model = Pieces()
    apps = with_kotto(model, folder), with_pydantic_ai(model)
    for shape, pieces, pause in SHAPES:
        model.number, model.pause, began = pieces, pause, time.process_time()
        assert [piece async for piece in model.give()]
        spent = (time.process_time() - began) / pieces * 1e6
        print(f"the model alone, {shape}: {spent:.0f} µs a piece, which both figures include")
    for protocol in ("ag-ui", "vercel"):
        fixed = await compare(apps, protocol, model, 1, 0)
        report(f"{protocol}, a message of one piece", *fixed)
        for shape, pieces, pause in SHAPES:
            whole = await compare(apps, protocol, model, pieces + 1, pause)
            each = [(long - short) / pieces for long, short in zip(whole, fixed, strict=True)]
            report(f"{protocol}, each of {pieces:,} more, {shape}", *each)


async def compare(apps, protocol, model, pieces, pause):
    model.number, model.pause = pieces, pause
    rounds = [
        [await microseconds(app, protocol, pieces) for app in apps] for _ in range(ROUNDS + 1)
    ]
    return [median(each) for each in zip(*rounds[1:], strict=True)]


def report(what, ours, theirs):
    print(f"{what}: kotto {ours:,.0f} µs, pydantic-ai {theirs:,.0f} µs ({ours / theirs:.2f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(folder))
