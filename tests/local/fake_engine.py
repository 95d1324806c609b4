"""Stands in for mistralrs inside a worker. It replies with what it was asked, or misbehaves."""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace as Record

ModelDType = Record(BF16="bf16")
Which = Record(Plain=lambda folder, **options: Record(folder=Path(folder), **options))


def ChatCompletionRequest(messages, model, **options):
    return {"messages": messages, **options}


def _stall(folder):
    (folder / "stalled").write_text(str(os.getpid()))
    time.sleep(60)


class Runner:
    def __init__(self, which, in_situ_quant=None, **options):
        os.write(1, b"engine log\n")
        os.write(2, b"engine log\n")
        if in_situ_quant:
            self._quantise(which.folder, Path(which.write_uqff))
        elif not which.from_uqff:
            raise ValueError("no weights\nbacktrace")

    def _quantise(self, folder, target):
        with (folder / "quantised").open("a") as count:
            count.write("x")
        target.write_text("weights")
        if (folder / "stall").exists():
            _stall(folder)
        if (folder / "refuse").exists():
            raise ValueError("unknown architecture\nbacktrace")
        (target.parent / "config.json").write_text('{"max_position_embeddings": 512}')
        marks = [{"content": "<|end|>", "special": True}]
        (target.parent / "tokenizer.json").write_text(json.dumps({"added_tokens": marks}))

    def send_chat_completion_request(self, request):
        last = request["messages"][-1]["content"]
        if last == "crash":
            os._exit(9)
        if last == "stall":
            _stall(Path.cwd())
        if last == "think":
            for thought, text in [("Hm.", None), (None, "\n"), (None, "\n A"), (None, "\n")]:
                delta = Record(content=text, reasoning_content=thought)
                yield Record(choices=[Record(delta=delta, finish_reason=None)])
        delta = Record(content=json.dumps({**request, "pid": os.getpid()}), reasoning_content=None)
        read = int(last) if last.isdigit() else 5
        usage = Record(prompt_tokens=read, completion_tokens=3, prompt_tokens_details=None)
        reason = "length" if last == "cut" else "stop"
        yield Record(choices=[Record(delta=delta, finish_reason=reason)], usage=usage)
