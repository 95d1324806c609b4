"""Prompt tokens of `kottoc show`, against pydantic-ai's definitions of the same 80 BFCL tools."""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import bfcl
import bpe_openai
from pydantic_ai import Tool

TOOLS = 80


def texts(node):
    """Every description in a JSON value."""
    if isinstance(node, dict):
        yield from [node["description"]] if isinstance(node.get("description"), str) else []
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from texts(child)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bfcl", type=Path, required=True, help="the folder of BFCL's files")
    functions = bfcl.distinct_functions(parser.parse_args().bfcl, TOOLS)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "agent.py"
        file.write_text(bfcl.agent_source(functions), encoding="utf-8")
        ours = subprocess.check_output([sys.executable, "-m", "kottoc", "show", file]).decode()
        agent = runpy.run_path(str(file))["Agent"]()
    described = (
        Tool(getattr(agent, bfcl.python_name(each["name"]))).tool_def for each in functions
    )
    definitions = [
        {
            "name": each.name,
            "description": each.description,
            "parameters": each.parameters_json_schema,
        }
        for each in described
    ]
    as_sent = [{"type": "function", "function": each} for each in definitions]
    shown = " ".join(ours.split())
    lost = [text for text in texts(definitions) if " ".join(text.split()) not in shown]
    encode = bpe_openai.get_encoding("o200k_base").encode
    kotto = len(encode(ours))
    print(f"{TOOLS} tools, o200k: kottoc show {kotto}")
    for form, theirs in (("as sent", as_sent), ("without the envelope", definitions)):
        peer = len(encode(json.dumps(theirs, separators=(",", ":"), ensure_ascii=False)))
        print(f"pydantic-ai, {form}: {peer} ({kotto / peer:.3f}x)")
    print(f"descriptions lost: {len(lost)} of {len(list(texts(definitions)))}")


if __name__ == "__main__":
    main()
