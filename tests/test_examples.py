"""Every prompt that this repository ships has a snapshot."""

import importlib
import json

import pytest

import kotto
import kottoc
from kotto._render import wording
from kotto.testing import Script, call
from support.process import REPOSITORY

EXAMPLES = sorted(REPOSITORY.glob("examples/*.py"))
TOOLBOX = sorted(REPOSITORY.glob("runner/kotto/toolbox/*.kotto.json"))


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.stem)
def test_example(file, prompt_snapshot):
    assert kottoc.render(file) == prompt_snapshot


@pytest.mark.parametrize("name", [file.name.partition(".")[0] for file in TOOLBOX])
def test_toolbox(name, prompt_snapshot):
    assert kottoc.render(REPOSITORY / f"runner/kotto/toolbox/{name}.py") == prompt_snapshot


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "examples")
    return importlib.import_module


@pytest.mark.parametrize(
    ("expression", "told"),
    [
        ("-(2 + 3) * 4 / 8", "-2.5"),
        ("9 ** 9 ** 9", "OverflowError"),
        ("__import__('os').getcwd()", "only numbers"),
    ],
)
def test_the_calculator_only_calculates(example, expression, told):
    calculator = example("calculator")
    model = Script(call("calculator", expression=expression), 1)
    calculator.Calculate().run(calculator.Sum("?"), using=[kotto.Config(model=model)])
    assert told in model.requests[1].messages[-1].text


def test_scores_finds_the_latest_game(example):
    def report(request):
        return json.loads(request.messages[-1].text) | {"spread": 10}

    scores = example("scores")
    model = Script(call("search", team="Bears"), report)
    with kotto.configure(model=model):
        game = scores.Scores().run(scores.Fixture("Bears"))
    assert game == scores.Game("Bears", 27, "Packers", 17, 10)
    assert model.requests[0].system.endswith(wording.EXAMPLES_END)
