"""The real engine, with the smallest model. The first run downloads 270 MB."""

import json

import pytest

import kotto
from support.process import command, write_files

SMALL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"

pytest.importorskip("mistralrs")
pytestmark = pytest.mark.usefixtures("downloads")

AGENT = """
from typing import Literal

from kotto import Exit, Template, use


class Painter:
    template = Template(preamble="Call paint.")

    @use
    def paint(self, colour: Literal["red", "blue"]) -> None:
        raise Exit({"colour": colour})
"""


def test_a_model_drives_a_class_and_later_runs_are_quiet_and_offline(project):
    write_files(project, {"painter.py": AGENT})
    words = ("kotto", "run", "painter.py", "--model", SMALL, "--no-exit", "--", "Paint it red.")
    first = command(*words, cwd=project, timeout=900)
    assert first.returncode == 0, first.stderr
    assert json.loads(first.stdout)["colour"] in ("red", "blue")
    later = command(*words, cwd=project, env={"HF_HUB_OFFLINE": "1"})
    assert (later.returncode, later.stdout, later.stderr) == (0, first.stdout, "")


def test_one_engine_streams_caches_and_outlasts_what_it_refuses():
    from kotto._conversation.exchange import Request
    from kotto._engine.concurrency.io_loop import submit
    from kotto._providers.choice import choose

    def ask(*texts, grammar=None, emit=None, **settings):
        roles = ("user", "assistant", "user")
        request = Request("Hi", tuple(map(kotto.Message, roles, texts)), grammar=grammar)
        model = choose(kotto.Config(model=SMALL, **settings))
        return submit(model.complete(request, emit)).result(900)

    pieces = []
    first = ask("Pick.", grammar={"enum": ["on", "off"]}, emit=pieces.append)
    assert "".join(piece.text for piece in pieces) == first.message.text
    assert json.loads(first.message.text) in ("on", "off")
    assert choose(kotto.Config(model=SMALL)).context_window == 8192

    looking_ahead = {"type": ["string", "null"], "pattern": "^(?=a)", "maxLength": 1}
    second = ask("Pick.", first.message.text, "Again.", grammar=looking_ahead)
    assert len(json.loads(second.message.text) or "") <= 1
    assert second.usage.cached_input_tokens >= first.usage.input_tokens

    with pytest.raises(kotto.ContextOverflowError, match="8,192 tokens"):
        ask("word " * 9000)
    with pytest.raises(kotto.OutputLimitError, match="after 2 tokens"):
        ask("Tell a long story.", max_tokens=2)
    null = {"type": "null"}
    assert ask("<|im_end|>", grammar=null).usage.input_tokens > first.usage.input_tokens
