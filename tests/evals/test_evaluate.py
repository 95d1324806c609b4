"""`kotto.testing.evaluate`: a whole program, with its real tools."""

import json

import pytest

import kotto
from kotto import Config
from kotto.testing import Script, call, evaluate
from support.servers import Server, says


def on(server, **settings):
    return kotto.enable(Config(model="compatible:test", base_url=server.url, **settings))


def shouts(request):
    return says(request.body["messages"][-1]["content"].upper())


def ask(case):
    return kotto.gen(str, case)


async def ask_async(case):
    return await kotto.agen(str, case)


def is_shouted(case, value):
    return value == case.upper()


@pytest.mark.parametrize("task", [ask, ask_async])
@pytest.mark.parametrize("concurrency", [None, 1])
def test_each_case_is_scored_and_costed(task, concurrency):
    with Server(then=shouts) as server, on(server):
        report = evaluate(
            task, ["a", "b"], lambda _, value: value == "A", repeat=2, concurrency=concurrency
        )
    assert [(c.name, c.passed, c.total) for c in report.cases] == [("a", 2, 2), ("b", 0, 2)]
    assert (report.passed, report.total, report.pass_rate, report.usage.turns) == (2, 4, 0.5, 4)
    assert 'the score refused "B" (2 times)' in str(report)
    assert not report


def test_a_kept_reply_is_used_for_the_same_case_and_repeat_only(tmp_path):
    with Server(then=shouts) as server, on(server):
        first = evaluate(ask, ["a"], is_shouted, repeat=2, cache=tmp_path)
        assert server.count == 2
        again = evaluate(ask, ["a", "b"], is_shouted, repeat=3, cache=tmp_path)
    assert server.count == 6
    assert [trial.reused for trial in again.trials] == [1, 1, 0, 0, 0, 0]
    assert again.trials[0].usage == first.trials[0].usage
    assert again


def test_a_model_of_ones_own_is_kept_too_and_the_real_tool_runs_each_time(tmp_path):
    made = []
    note = kotto.Tool("note", "Take a note.", {}, lambda: made.append(1))
    case = {"calls": [{"name": "note"}], "value": "noted"}
    for script in (Script(call("note"), "noted"), Script()):
        with kotto.enable(Config(model=script), note):
            assert evaluate(lambda _: ask("Note it"), [case], cache=tmp_path)
    assert made == [1, 1]


def test_a_report_is_compared_with_another():
    base = evaluate(len, ["a", "bb", "ccc"], lambda _, value: value < 3)
    report = evaluate(len, ["a", "bb", "ccc"], lambda _, value: value > 1).against(base, "before")
    assert (report.broken, report.fixed, report.p_value) == (["a"], ["ccc"], 1)
    assert json.loads(report.to_json())["base"]["passed"] == 2
