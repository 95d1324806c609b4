"""Right calls on BFCL.

    python benchmarks/accuracy.py BFCL_FOLDER [--count N]

Each question gets one turn at temperature 0, and the first call of the reply is scored. The
scoring is our own (see bfcl.py), not the leaderboard's.
"""

import hashlib
import importlib
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import bfcl
import trials
from bfcl import Question

import kotto
from kotto.testing import evaluate


def sample(folder: Path, part: str, count: int) -> list[Question]:
    """The sets share questions, so the parts are split by the function that is wanted."""

    def digest(text: str) -> bytes:
        return hashlib.sha256(text.encode()).digest()

    every = [question for name in bfcl.SETS for question in bfcl.questions(folder, name)]
    chosen = [each for each in every if digest(each.wanted)[0] % 2 == (part == "tuning")]
    return sorted(chosen, key=lambda each: digest(each.id))[:count]


def ask(scratch: Path, question: Question) -> kotto.History:
    """Write the question's functions as an agent, and return the history of its first turn."""
    source = bfcl.agent_source(question.functions)
    (scratch / f"{question.id}.py").write_text(source, encoding="utf-8")
    importlib.invalidate_caches()
    chat = kotto.Chat(kotto.Config(max_steps=1))
    try:
        chat.run(importlib.import_module(question.id).Agent(), question.text)
    except kotto.StepLimitError as error:
        return error.history or chat.history
    return chat.history


def score(question: Question, history: kotto.History) -> bool | kotto.Feedback:
    calls = [call for message in history for call in message.calls]
    if not calls:
        return kotto.Feedback("no call that parses")
    if any(message.failed for message in history if message.call_id == calls[0].id):
        return kotto.Feedback("refused by validation")
    verdict = bfcl.verdict(question, calls[0].name, json.loads(calls[0].arguments))
    return verdict == "right" or kotto.Feedback(verdict)


def main() -> None:
    parser = trials.make_parser(__doc__)
    parser.add_argument("folder", type=Path, help="the folder of BFCL's files")
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    cases = {each.id: each for each in sample(options.folder, options.part, options.count)}
    with tempfile.TemporaryDirectory() as scratch, kotto.enable(trials.make_config(options)):
        sys.path.append(scratch)
        print(evaluate(partial(ask, Path(scratch)), cases, score, cache=options.results))


if __name__ == "__main__":
    main()
