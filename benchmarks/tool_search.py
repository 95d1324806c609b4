"""How often tool search misses, and how long it takes, beside FastMCP's and pydantic-ai's.

    python benchmarks/tool_search.py BFCL [--embedder Xenova/all-MiniLM-L6-v2]

Every function of the BFCL sets is a tool, and each question's unedited text is a query. A name's
first definition wins, and a near-duplicate counts as a miss. `--embedder` names an ONNX model on
Hugging Face, and needs onnxruntime, tokenizers<1 and huggingface_hub.
"""

import argparse
import asyncio
import time
from pathlib import Path

import bfcl
from fastmcp.server.transforms.search.bm25 import BM25SearchTransform
from fastmcp.tools import Tool as FastMcpTool
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets._tool_search import keywords_search

import kotto
from kotto.testing import Script

TOP = 5
MANY = 5000
TIMED_QUERIES = 60


def kotto_search(functions, embed=None):
    tools = [kotto.Tool(f["name"], f["description"], f["parameters"], print) for f in functions]
    searchable = kotto.Searchable(tools, top=TOP, embed=embed)
    return searchable, lambda query: [tool.name for tool in searchable.search(query)]


def fastmcp_search(functions):
    """Return the search as FastMCP makes it, and the part of that which only ranks."""
    tools, transform = [FastMcpTool(**each) for each in functions], BM25SearchTransform()
    run = asyncio.new_event_loop().run_until_complete
    return (
        lambda query: [tool.name for tool in run(transform._search(tools, query))],
        lambda query: transform._index.query(query, TOP),
    )


def pydantic_ai_search(functions):
    tools = [
        ToolDefinition(
            name=f["name"], description=f["description"], parameters_json_schema=f["parameters"]
        )
        for f in functions
    ]
    return lambda query: keywords_search(None, [query], tools)[:TOP]


def load_embedder(name):
    import numpy
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(
        hf_hub_download(name, "onnx/model_quantized.onnx"), options
    )

    def vector(text):
        ids = numpy.array([tokenizer.encode(text).ids])
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return model.run(None, given)[0][0].mean(axis=0)

    return lambda texts: list(map(vector, texts))


def report_misses(questions, searches):
    for name, search in searches.items():
        found = [(bfcl.python_name(each.wanted), search(each.text)) for each in questions]
        missed = sum(wanted not in names for wanted, names in found)
        first = sum([wanted] == names[:1] for wanted, names in found)
        print(
            f"{name}: not in the top {TOP} for {missed} ({missed / len(found):.1%}),"
            f" first for {first / len(found):.1%}"
        )


def cpu_ms(work, inputs):
    began = time.process_time()
    for each in inputs:
        work(each)
    return (time.process_time() - began) * 1000 / len(inputs)


def report_speed(functions, queries):
    copies = range(MANY // len(functions) + 1)
    many = [f | {"name": f"s{n}_{f['name']}"[:64]} for n in copies for f in functions][:MANY]
    (searchable, ours), (theirs, ranking) = kotto_search(many), fastmcp_search(many)
    first = [cpu_ms(search, queries[:1]) for search in (ours, theirs)]
    print(f"{MANY} tools, first search: kotto {first[0]:.0f} ms, FastMCP {first[1]:.0f} ms")
    kotto_ms, whole, part = (cpu_ms(search, queries) for search in (ours, theirs, ranking))
    print(
        f"A later search: kotto {kotto_ms:.2f} ms, FastMCP {whole:.1f} ms ({kotto_ms / whole:.2f}x)"
    )
    print(f"FastMCP's ranking alone: {part:.1f} ms ({kotto_ms / part:.2f}x)")

    def generate(query):
        kotto.gen(str, query, using=[searchable, kotto.Config(model=Script("Done."))])

    generate("Warm up.")
    print(f"A whole generation of one turn: {cpu_ms(generate, queries):.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bfcl", type=Path, help="the folder of BFCL's files")
    parser.add_argument("--embedder")
    options = parser.parse_args()
    questions = [each for name in bfcl.SETS[::-1] for each in bfcl.questions(options.bfcl, name)]
    functions = bfcl.as_json_schema_tools(questions)
    print(f"{len(functions)} tools, {len(questions)} questions")
    searches = {"kotto": kotto_search(functions)[1]}
    if options.embedder:
        searches["kotto with `embed`"] = kotto_search(functions, load_embedder(options.embedder))[1]
    searches |= {
        "FastMCP": fastmcp_search(functions)[0],
        "pydantic-ai": pydantic_ai_search(functions),
    }
    report_misses(questions, searches)
    if not options.embedder:
        step = len(questions) // TIMED_QUERIES
        report_speed(functions, [each.text for each in questions[::step]])


if __name__ == "__main__":
    main()
