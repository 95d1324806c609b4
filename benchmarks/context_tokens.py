"""The tokens that one scripted task sends, with 500 tools and two large results.

    python benchmarks/context_tokens.py BFCL

The task has ten turns: nine calls to five tools, and an answer. Its second and fifth calls return a
table. A contender that searches takes a further turn before its first call to each tool, and kotto
takes further ones to read the tables. All speak Chat Completions to a server on loopback, which
counts each request's messages and tools as compact JSON with `o200k_base`.
"""

import argparse
import json
import re
import sys
from functools import cache
from pathlib import Path

import bfcl
import bpe_openai
import pydantic_ai
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import kotto

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.servers import Server, calls, says

TOOLS = 500
TASK = "Look into the orders and the payments, and tell me what you find."
NO_ARGUMENTS = {"type": "object", "properties": {}}
OWN = {
    "find_customer": "Look a customer up.",
    "list_orders": "List all orders.",
    "read_note": "Read the note on an account.",
    "list_payments": "List all payments.",
    "write_report": "Write a report to the manager.",
}
CALLS = [
    *("find_customer", "list_orders", "read_note", "find_customer", "list_payments"),
    *("read_note", "find_customer", "read_note", "write_report"),
]


def result_of(name, rows):
    if not name.startswith("list_"):
        return {"ok": True, "text": "Nothing unusual."}
    return [
        {
            "id": n,
            "customer": f"c{n % 97}",
            "status": "ok",
            "cents": n * 37 % 9000,
            "day": "2026-12-01",
        }
        for n in range(rows)
    ]


def script(search=None, read=None):
    """Return the server's part: a function from each request to the next reply."""

    def turns():
        yield
        for at, name in enumerate(CALLS):
            if search and name not in CALLS[:at]:
                yield search(OWN[name])
            told = yield calls(name)
            while read and (more := re.search(r'id="(.*)", offset=(\d+)\)', told)):
                told = yield read(more[1], int(more[2]))
        yield says("All is in order.")

    next(steps := turns())
    return lambda request: steps.send(request.body["messages"][-1]["content"])


def with_kotto(url, functions, rows):
    tools = [
        kotto.Tool(*each.values(), lambda name=each["name"]: result_of(name, rows))
        for each in functions
    ]
    config = kotto.Config(model="compatible:bench", base_url=url)
    kotto.gen(str, TASK, using=[kotto.Searchable(tools), config])


def with_pydantic_ai(url, functions, rows, *, searches):
    tools = [
        pydantic_ai.Tool.from_schema(
            lambda name=each["name"]: result_of(name, rows), *each.values()
        )
        for each in functions
    ]
    for tool in tools:
        tool.defer_loading = searches
    model = OpenAIChatModel("bench", provider=OpenAIProvider(base_url=url, api_key="none"))
    pydantic_ai.Agent(model, tools=tools).run_sync(TASK)


@cache
def count(text, encoding=bpe_openai.get_encoding("o200k_base")):  # noqa: B008
    return len(encoding.encode(text))


def measure(reply, contender, *arguments, **options):
    """Return how many requests were sent, and their tokens."""
    with Server(then=reply) as server:
        contender(server.url, *arguments, **options)
    last = json.dumps(server.bodies[-1]["messages"])
    assert last.count("Nothing unusual.") == 7, "a scripted call did not run"
    parts = [part for body in server.bodies for part in (*body["messages"], *body["tools"])]
    texts = (json.dumps(part, separators=(",", ":"), ensure_ascii=False) for part in parts)
    return server.count, sum(map(count, texts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bfcl", type=Path, help="the folder of BFCL's files")
    folder = parser.parse_args().bfcl
    questions = [each for name in bfcl.SETS for each in bfcl.questions(folder, name)]
    own = [{"name": k, "description": v, "parameters": NO_ARGUMENTS} for k, v in OWN.items()]
    functions = [*own, *bfcl.as_json_schema_tools(questions)][:TOOLS]
    readings = {
        "one search in each table": lambda id, _: calls("read_result", id=id, containing='"c42"'),
        "every page": lambda id, offset: calls("read_result", id=id, offset=offset),
    }
    for rows in (800, 2000, 5000):
        plain = measure(script(), with_pydantic_ai, functions, rows, searches=False)
        search = script(lambda text: calls("search_tools", queries=[text]))
        searching = measure(search, with_pydantic_ai, functions, rows, searches=True)
        print(f"Tables of {rows} rows")
        print("  pydantic-ai: {} requests, {:,} tokens".format(*plain))
        print("  pydantic-ai with its tool search: {} requests, {:,} tokens".format(*searching))
        for name, read in readings.items():
            reply = script(lambda text: calls("find_tools", query=text), read)
            requests, tokens = measure(reply, with_kotto, functions, rows)
            ratios = f"{tokens / plain[1]:.3f}x, {tokens / searching[1]:.3f}x"
            print(f"  kotto, {name}: {requests} requests, {tokens:,} tokens ({ratios})")


if __name__ == "__main__":
    main()
