"""Right calls on BFCL: through kotto, and under the model's own prompt with JSON Schemas.

    python benchmarks/accuracy.py BFCL_FOLDER --results FOLDER

Each question gets one turn at temperature 0, and the first call of the reply is scored. The
scoring is our own (see bfcl.py), not the leaderboard's.
"""

import asyncio
import hashlib
import importlib
import json
import re
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import bfcl
import trials
from bfcl import Json, Question

import kotto
from kotto._conversation.exchange import Request

CARD = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
UNPARSED, REFUSED = "no call that parses", "refused by validation"
_SCHEMA_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}

Ask = Callable[[Question], Awaitable[Json]]


def sample(folder: Path, part: str, count: int) -> list[Question]:
    """The sets share questions, so the parts are split by the function that is wanted."""

    def digest(text: str) -> bytes:
        return hashlib.sha256(text.encode()).digest()

    every = [question for name in bfcl.SETS for question in bfcl.questions(folder, name)]
    chosen = [each for each in every if digest(each.wanted)[0] % 2 == (part == "tuning")]
    return sorted(chosen, key=lambda each: digest(each.id))[:count]


def through_kotto(config: kotto.Config, scratch: Path) -> Ask:
    """Each question's functions are written as an agent, which is compiled and run."""
    sys.path.append(str(scratch))

    async def ask(question: Question) -> Json:
        source = bfcl.agent_source(question.functions)
        (scratch / f"{question.id}.py").write_text(source, encoding="utf-8")
        importlib.invalidate_caches()
        agent, model = importlib.import_module(question.id).Agent(), trials.Witness(config)
        chat = kotto.Chat(kotto.Config(model=model, max_steps=1))
        try:
            await chat.arun(agent, question.text)
            history = chat.history
        except (kotto.StepLimitError, kotto.OutputLimitError) as error:
            history = error.history or chat.history
        valid = any(each.role == "tool" and not each.failed for each in history)
        return _row(model, valid)

    return ask


def under_own_prompt(config: kotto.Config) -> Ask:
    """The function-calling prompt of the model's card, read from the card itself."""
    from huggingface_hub import hf_hub_download

    card = Path(hf_hub_download(CARD, "README.md")).read_text(encoding="utf-8")
    (template,) = re.findall(r'Template\("""(.*?)"""\)', card, re.DOTALL)

    async def ask(question: Question) -> Json:
        tools = [{"type": "function", "function": _json_schema(f)} for f in question.functions]
        system = template.replace("{{ tools }}", json.dumps(tools))
        model = trials.Witness(config)
        with suppress(kotto.OutputLimitError):
            await model.complete(Request(system, (kotto.Message("user", question.text),)), None)
        return _row(model, valid=True)

    return ask


def _json_schema(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    return {
        key: _SCHEMA_TYPES.get(str(value), _json_schema(value))
        if key == "type"
        else _json_schema(value)
        for key, value in node.items()
    }


def _row(model: trials.Witness, valid: bool) -> Json:
    tokens = [model.usage.input_tokens, model.usage.output_tokens]
    return {"text": "".join(model.replies), "valid": valid, "tokens": tokens}


def verdict(question: Question, row: Json) -> str:
    text = row["text"]
    try:
        call = json.JSONDecoder().raw_decode(text[text.index("{") :])[0]
        name, arguments = str(call["name"]), dict(call["arguments"])
    except (ValueError, KeyError, TypeError):
        return UNPARSED
    return bfcl.verdict(question, name, arguments) if row["valid"] else REFUSED


def report(title: str, questions: list[Question], rows: dict[str, Json]) -> None:
    verdicts = {each.id: verdict(each, rows[each.id]) for each in questions}
    print(trials.tally(title, list(verdicts.values())))
    unusable = sum(each in (UNPARSED, REFUSED) for each in verdicts.values())
    print(f"  failed to parse or validate: {unusable} ({unusable / len(verdicts):.1%})")
    right = [rows[id]["text"] for id, each in verdicts.items() if each == "right"]
    padded = sum(text.count('"arguments"') > 1 for text in right)
    print(f"  right, but followed by calls that were not asked for: {padded}")
    for name in bfcl.SETS:
        if of_set := [each for id, each in verdicts.items() if id.startswith(name)]:
            print(trials.tally(f"  {name}", of_set))


def main() -> None:
    parser = trials.parser(__doc__)
    parser.add_argument("folder", type=Path, help="the folder of BFCL's files")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--only", choices=["kotto", "own-prompt"])
    options = parser.parse_args()
    config = trials.config(options)
    questions = sample(options.folder, options.part, options.count)
    cases = {each.id: each for each in questions}
    with tempfile.TemporaryDirectory() as scratch:
        for way in [options.only] if options.only else ["kotto", "own-prompt"]:
            ask = (
                through_kotto(config, Path(scratch)) if way == "kotto" else under_own_prompt(config)
            )
            file = options.results / f"{way}.jsonl"
            report(way, questions, asyncio.run(trials.run(cases, ask, file, options.jobs)))


if __name__ == "__main__":
    main()
